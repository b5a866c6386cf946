"""The GPU architectures, against the toolkit and the clang that are to compile for them."""

from collections.abc import Iterator, Sequence

from jaxlib_builder.errors import Problem
from jaxlib_builder.plan import CudaChoice
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets import cuda, rocm
from jaxlib_builder.targets.cuda import Capability

_NEWEST_RELEASE = max(cuda.ARCHITECTURES, key=version_numbers)
_FIRST_CLANG_FOR_CUDA_13 = 21
# The first major version of clang that the tables say nothing about.
_NO_CLANG = max(cuda.FIRST_CLANG.values()) + 1
_USE_NVCC = "leave out --build_cuda_with_clang to use nvcc"

CHOOSE_AMD_TARGETS = "Choose others with --rocm_amdgpu_targets"


def cuda_knows_the_architectures(request: Request) -> Iterator[Problem]:
    if not (choice := request.plan.cuda) or not (release := _release(choice)):
        return
    known = cuda.ARCHITECTURES.get(release)
    if known is None and version_numbers(release) > version_numbers(_NEWEST_RELEASE):
        yield from _problems_beyond_the_tables(request, choice)
    elif known and (unknown := [c for c in choice.capabilities if c.architecture not in known]):
        hints = "".join(_releases_for(capability) for capability in unknown)
        numbers = " ".join(each for each in known if each.isdigit())
        yield Problem(
            f"CUDA {release} cannot compile for {name_capabilities(unknown, request)}.{hints}",
            _either(
                _other_cuda(request, choice), f"choose --cuda_compute_capabilities from {numbers}"
            ),
            is_warning=choice.is_own_default,
        )


def clang_suits_cuda(request: Request) -> Iterator[Problem]:
    choice, major = request.plan.cuda, request.plan.clang and request.plan.clang.major
    if not choice or not major:
        return
    if choice.device_compiler == "clang":
        yield from _device_clang_problems(request, choice, choice.device_clang or major)
    elif row := cuda.RELEASES.get(release := _release(choice)):
        newest = max(row.newest_host_clang, choice.proven_clang)
        if major > newest:
            # Both kinds of rules pass -allow-unsupported-compiler.
            ways = _either(
                _other_clang(choice, range(newest + 1)), _other_cuda(request, choice, major)
            )
            yield warning(
                f"nvcc {release} supports clang only up to {row.newest_host_clang} as its "
                f"host compiler, and this build has clang {major}.",
                f"If it fails: {ways or 'Choose an older clang.'}",
            )


def clang_is_new_enough(request: Request) -> Iterator[Problem]:
    """Checks the clang for device code against CUDA 13. Each workspace decides the severity."""
    choice, clang = request.plan.cuda, request.plan.clang
    if not (choice and clang and clang.major and choice.device_compiler == "clang"):
        return
    major, release = choice.device_clang or clang.major, _release(choice)
    if major < _FIRST_CLANG_FOR_CUDA_13 and version_numbers(release) >= (13,):
        yield Problem(
            f"clang {major} is too old to compile device code with CUDA {release}.",
            _either(_USE_NVCC, _other_clang(choice, range(_FIRST_CLANG_FOR_CUDA_13, _NO_CLANG))),
        )


def _device_clang_problems(request: Request, choice: CudaChoice, major: int) -> Iterator[Problem]:
    firsts = {each: cuda.FIRST_CLANG.get(each.architecture) for each in choice.capabilities}
    if too_new := {each: first for each, first in firsts.items() if first and first > major}:
        needs = ", ".join(f"{each} needs clang {first}" for each, first in too_new.items())
        yield Problem(
            f"clang {major} cannot compile device code for "
            f"{name_capabilities(list(too_new), request)}: {needs}.",
            _either(
                _USE_NVCC,
                _other_clang(choice, range(max(too_new.values()), _NO_CLANG)),
                "choose other --cuda_compute_capabilities",
            ),
        )
    # What CUDA itself rejects has been reported already.
    known = cuda.ARCHITECTURES.get(_release(choice))
    unlisted = [
        each
        for each, first in firsts.items()
        if first is None and (known is None or each.architecture in known)
    ]
    if unlisted:
        newest = max(cuda.FIRST_CLANG.values())
        yield Problem(
            f"No clang up to {newest} compiles device code for "
            f"{name_capabilities(unlisted, request)}.",
            _either(_USE_NVCC),
            is_warning=major > newest,
        )


def _problems_beyond_the_tables(request: Request, choice: CudaChoice) -> Iterator[Problem]:
    """Judges a release newer than the table, which may add architectures but brings none back."""
    release = _release(choice)
    newest = cuda.ARCHITECTURES[_NEWEST_RELEASE]
    unknown = [each for each in choice.capabilities if each.architecture not in newest]
    if dropped := [each for each in unknown if each.number < int(newest[0])]:
        yield Problem(
            f"CUDA {release} cannot compile for {name_capabilities(dropped, request)}.",
            f"Choose --cuda_compute_capabilities from sm_{newest[0]} on.",
            is_warning=choice.is_own_default,
        )
    if new := [each for each in unknown if each not in dropped]:
        yield warning(
            f"This tool cannot tell whether CUDA {release} compiles for "
            f"{name_capabilities(new, request)}.",
            "`nvcc --list-gpu-code` can.",
        )


def _either(*ways: str | None) -> str:
    """Joins the ways out that exist into one sentence."""
    text = ", or ".join(filter(None, ways))
    return text and f"{text[0].upper()}{text[1:]}."


def _other_clang(choice: CudaChoice, majors: range) -> str | None:
    """Advises the newest of these clangs that the workspace accepts, if it accepts any."""
    accepted = majors if choice.accepted_clangs is None else choice.accepted_clangs
    fitting = [major for major in majors if major in accepted]
    return f"name clang {fitting[-1]} with --clang_path" if fitting else None


def flag_for_version(request: Request, setting: str | None, variable: str) -> str:
    """Returns the flag to advise for a version. Its variable in --bazel_options would win."""
    if setting and not any(f"={variable}=" in each for each in request.settings.bazel_options):
        return f"--{setting}"
    return f"--bazel_options=--repo_env={variable}"


def _other_cuda(request: Request, choice: CudaChoice, host_clang: int = 0) -> str | None:
    """Advises a CUDA that the workspace accepts and that suits the architectures and the clang."""
    if choice.accepted_versions is None:
        return f"pass {'a newer' if host_clang else 'another'} --cuda_version"
    fitting = [
        version
        for version in choice.accepted_versions
        if (row := cuda.RELEASES.get(cuda.release_of(version)))
        and row.newest_host_clang >= host_clang
        and cuda.compiles_for(version, choice.capabilities)
    ]
    same_major = [each for each in fitting if each[:3] == choice.version[:3]]
    flag = flag_for_version(request, "cuda_version", "HERMETIC_CUDA_VERSION")
    return f"pass {flag}={(same_major or fitting)[-1]}" if fitting else None


def _release(choice: CudaChoice) -> str:
    """Returns the release of the toolkit that will compile, or "" if it is not known."""
    local = choice.local_toolkit and cuda.release_of_toolkit(choice.local_toolkit)
    return local or cuda.release_of(choice.version)


def name_capabilities(capabilities: Sequence[Capability], request: Request) -> str:
    settings = request.settings
    is_asked = settings.cuda_compute_capabilities or any(
        "COMPUTE_CAPABILITIES" in option for option in settings.bazel_options
    )
    return ", ".join(map(str, capabilities)) + ("" if is_asked else " of the default list")


def _releases_for(capability: Capability) -> str:
    able = [each for each, known in cuda.ARCHITECTURES.items() if capability.architecture in known]
    if not able:
        return ""
    span = "or later" if able[-1] == _NEWEST_RELEASE else f"to {able[-1]}"
    return f" {capability} needs CUDA {able[0]} {span}."


def targets_beyond_clang(request: Request, major: int, other_ways: str = "") -> Iterator[Problem]:
    """Reports the AMD targets that the table says this clang cannot compile for."""
    targets = request.plan.rocm.targets if request.plan.rocm else ()
    if unknown := [each for each in targets if rocm.clang_knows(major, each) is False]:
        needs = ", ".join(map(_clang_for, unknown))
        yield Problem(
            f"clang {major} cannot compile for {name_amd_targets(unknown, request)}: {needs}.",
            f"{CHOOSE_AMD_TARGETS}{other_ways}.",
        )


def unlisted_targets(request: Request, major: int) -> Iterator[Problem]:
    """Reports the AMD targets that the table does not have."""
    targets = request.plan.rocm.targets if request.plan.rocm else ()
    if unlisted := [each for each in targets if rocm.clang_knows(major, each) is None]:
        yield Problem(
            f"clang {major} is not known to compile for {name_amd_targets(unlisted, request)}.",
            f"Check the spelling against `rocminfo`. {CHOOSE_AMD_TARGETS}.",
        )


def _clang_for(target: str) -> str:
    processor = rocm.processor_of(target)
    last = rocm.LAST_CLANG.get(processor)
    return f"{processor} needs clang {rocm.FIRST_CLANG[processor]}{f' to {last}' if last else ''}"


def name_amd_targets(targets: Sequence[str], request: Request) -> str:
    origin = "" if request.settings.rocm_amdgpu_targets else " of the default list"
    return ", ".join(targets) + origin
