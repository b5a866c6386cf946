"""The CUDA release and the architectures, against each other and against clang."""

from collections.abc import Iterator, Sequence

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets import cuda
from jaxlib_builder.targets.cuda import Capability

_NEWEST_RELEASE = max(cuda.ARCHITECTURES, key=version_numbers)
_FIRST_CLANG_FOR_CUDA_13 = 21


def cuda_version_exists(request: Request) -> Iterator[Problem]:
    """For JAX's rules, which download the toolkit. A kernel workspace's is locked."""
    choice, settings = request.plan.cuda, request.settings
    if not (request.is_jax and choice and choice.version):
        return
    major = choice.version.partition(".")[0]
    if settings.cuda_major_version not in (None, major):
        yield warning(
            f"The build uses CUDA {choice.version}, in spite of "
            f"--cuda_major_version={settings.cuda_major_version}.",
            "Name the release that you want with --cuda_version alone.",
        )
    if choice.local_toolkit or choice.version in cuda.HERMETIC_VERSIONS or _is_pristine(request):
        return
    numbers = version_numbers(choice.version)
    known = [version_numbers(each) for each in cuda.HERMETIC_VERSIONS]
    same_release = [each for each in known if each[:2] == numbers[:2]]
    same_major = [each for each in known if each[:1] == numbers[:1]]
    if len(numbers) == 3 and numbers > (same_release or same_major or known)[-1]:
        yield warning(
            f"CUDA {choice.version} is newer than any that this tool knows.",
            "Bazel will fail if the checkout's rules do not know it either.",
        )
    else:
        versions = [each for each in cuda.HERMETIC_VERSIONS if each.startswith(f"{major}.")]
        yield Problem(
            f"JAX's rules cannot download CUDA {choice.version}.",
            f"Choose --cuda_version from {' '.join(versions or cuda.HERMETIC_VERSIONS)}.",
        )


def cuda_knows_the_architectures(request: Request) -> Iterator[Problem]:
    if not (choice := request.plan.cuda) or not (release := _release(request)):
        return
    known = cuda.ARCHITECTURES.get(release)
    if known is None and version_numbers(release) > version_numbers(_NEWEST_RELEASE):
        yield from _problems_beyond_the_tables(request, release)
    elif known and (unknown := [c for c in choice.capabilities if c.architecture not in known]):
        hints = "".join(_releases_for(capability) for capability in unknown)
        yield Problem(
            f"CUDA {release} cannot compile for {_named(unknown, request)}.{hints}",
            "Pass another --cuda_version, or choose --cuda_compute_capabilities from "
            f"{' '.join(each for each in known if each.isdigit())}.",
            is_warning=_is_pristine(request),
        )
    families = [each for each in choice.capabilities if each.suffix == "f"]
    if request.is_jax and families and not _is_pristine(request):
        yield Problem(
            f"JAX's rules reject the family form {_named(families, request)}.",
            f"Write sm_{families[0].number} or sm_{families[0].number}a.",
        )


def clang_suits_cuda(request: Request) -> Iterator[Problem]:
    choice, major = request.plan.cuda, request.plan.clang and request.plan.clang.major
    if not choice or not major:
        return
    if choice.device_compiler == "clang":
        # A kernel workspace has a newer locked clang for CUDA 13's device code.
        newer = [lock.version for lock in request.toolchains if lock.name == "cuda-clang"]
        major = version_numbers(newer[0])[0] if newer else major
        yield from _device_clang_problems(request, choice.capabilities, major)
        if major < _FIRST_CLANG_FOR_CUDA_13 and version_numbers(_release(request)) >= (13,):
            yield Problem(
                f"clang {major} is too old to compile device code with CUDA {_release(request)}.",
                "Leave out --build_cuda_with_clang to use nvcc, or pass clang 22 as --clang_path.",
                is_warning=request.is_jax,  # JAX's rules may adapt the toolkit to their clang.
            )
    elif major > cuda.NEWEST_HOST_CLANG.get(release := _release(request), major):
        # Both kinds of rules pass -allow-unsupported-compiler.
        yield warning(
            f"nvcc {release} supports clang only up to {cuda.NEWEST_HOST_CLANG[release]} as its "
            f"host compiler, and this build has clang {major}.",
            "If it fails, pass an older --clang_path or a newer --cuda_version.",
        )


def _device_clang_problems(
    request: Request, capabilities: Sequence[Capability], major: int
) -> Iterator[Problem]:
    firsts = {each: cuda.FIRST_CLANG.get(each.architecture) for each in capabilities}
    if too_new := {each: first for each, first in firsts.items() if first and first > major}:
        needs = ", ".join(f"{each} needs clang {first}" for each, first in too_new.items())
        yield Problem(
            f"clang {major} cannot compile device code for {_named(list(too_new), request)}: "
            f"{needs}.",
            f"Leave out --build_cuda_with_clang to use nvcc, name clang {max(too_new.values())} "
            "with --clang_path, or choose other --cuda_compute_capabilities.",
        )
    # What CUDA itself rejects has been reported already.
    known = cuda.ARCHITECTURES.get(_release(request))
    unlisted = [
        each
        for each, first in firsts.items()
        if first is None and (known is None or each.architecture in known)
    ]
    if unlisted:
        newest = max(cuda.FIRST_CLANG.values())
        yield Problem(
            f"No clang up to {newest} compiles device code for {_named(unlisted, request)}.",
            "Leave out --build_cuda_with_clang to use nvcc.",
            is_warning=major > newest,
        )


def _problems_beyond_the_tables(request: Request, release: str) -> Iterator[Problem]:
    """A later release may add architectures, but it brings none back."""
    assert request.plan.cuda is not None
    newest = cuda.ARCHITECTURES[_NEWEST_RELEASE]
    unknown = [each for each in request.plan.cuda.capabilities if each.architecture not in newest]
    if dropped := [each for each in unknown if each.number < int(newest[0])]:
        yield Problem(
            f"CUDA {release} cannot compile for {_named(dropped, request)}.",
            f"Choose --cuda_compute_capabilities from sm_{newest[0]} on.",
            is_warning=_is_pristine(request),
        )
    if new := [each for each in unknown if each not in dropped]:
        yield warning(
            f"This tool cannot tell whether CUDA {release} compiles for {_named(new, request)}.",
            "`nvcc --list-gpu-code` can.",
        )


def _release(request: Request) -> str:
    """That of the toolkit which will compile, or "" if it is not known."""
    choice = request.plan.cuda
    assert choice is not None
    local = choice.local_toolkit and cuda.release_of_toolkit(choice.local_toolkit)
    return local or cuda.release_of(choice.version)


def _is_pristine(request: Request) -> bool:
    """Whether this is how JAX builds its own releases, whatever our tables say."""
    choice, settings = request.plan.cuda, request.settings
    assert choice is not None
    changes = (settings.cuda_version, settings.cuda_compute_capabilities, choice.local_toolkit)
    is_overridden = any(changes) or any("HERMETIC_CUDA_" in o for o in settings.bazel_options)
    return request.is_jax and choice.device_compiler == "nvcc" and not is_overridden


def _named(capabilities: Sequence[Capability], request: Request) -> str:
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
