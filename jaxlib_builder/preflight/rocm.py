"""The AMD targets, against the clang that compiles for them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.preflight.toolkits import USUAL_ROCM, rocm_folder_named
from jaxlib_builder.store import probes
from jaxlib_builder.system import process
from jaxlib_builder.system.versions import version_numbers
from jaxlib_builder.targets import rocm

_CHOOSE = "Choose others with --rocm_amdgpu_targets"


def compiler_knows_the_amd_targets(request: Request) -> Iterator[Problem]:
    if not (choice := request.plan.rocm):
        return
    if request.is_jax and (clang := _clang_of_rocm(request)):
        if unknown := _rejected_by(clang, choice.targets):
            yield Problem(
                f"{clang} cannot compile for {_named(unknown, request)}.",
                f"{_CHOOSE}, or another ROCm with --rocm_path.",
            )
    elif major := _device_clang(request):
        yield from _problems_by_table(request, choice.targets, major)


def _problems_by_table(request: Request, targets: Sequence[str], major: int) -> Iterator[Problem]:
    if unknown := [each for each in targets if rocm.clang_knows(major, each) is False]:
        needs = ", ".join(map(_clang_for, unknown))
        yield Problem(
            f"clang {major} cannot compile for {_named(unknown, request)}: {needs}.",
            f"{_CHOOSE}{', or another --clang_path' if request.is_jax else ''}.",
            is_warning=request.is_jax and _may_be_for_another_clang(request),
        )
    if unlisted := [each for each in targets if rocm.clang_knows(major, each) is None]:
        # The table is complete for the locked clang. Any other may be AMD's, which is ahead.
        report = warning if request.is_jax else Problem
        yield report(
            f"clang {major} is not known to compile for {_named(unlisted, request)}.",
            f"Check the spelling against `rocminfo`. {_CHOOSE}.",
        )


def _may_be_for_another_clang(request: Request) -> bool:
    """JAX's default list suits its own ROCm, which its rules can download, compiler and all."""
    clang = request.plan.clang
    has_own_tools = rocm_folder_named(request) or (clang and clang.path)
    return not (request.settings.rocm_amdgpu_targets and has_own_tools)


def _clang_of_rocm(request: Request) -> Path | None:
    """JAX's rules compile device code with hipcc, which runs this one."""
    root = rocm_folder_named(request) or USUAL_ROCM
    return next(
        filter(probes.is_program, (root / "llvm/bin/clang", root / "lib/llvm/bin/clang")), None
    )


def _rejected_by(clang: Path, targets: Sequence[str]) -> list[str]:
    def accepts(*some: str) -> bool:
        command = [str(clang), "-x", "hip", "-nogpuinc", "-nogpulib", "-fdriver-only", "-c", "-"]
        return process.ask([*command, *(f"--offload-arch={each}" for each in some)]) is not None

    # A compiler that rejects even the bare command says nothing about targets.
    if accepts(*targets) or not accepts():
        return []
    return [each for each in targets if not accepts(each)]


def _device_clang(request: Request) -> int | None:
    """A kernel workspace compiles HIP with the locked clang, whatever --clang_path names."""
    locked = [lock.version for lock in request.toolchains if lock.name == "clang"]
    if locked:
        return version_numbers(locked[0])[0]
    return request.plan.clang.major if request.plan.clang else None


def _clang_for(target: str) -> str:
    processor = rocm.processor_of(target)
    last = rocm.LAST_CLANG.get(processor)
    return f"{processor} needs clang {rocm.FIRST_CLANG[processor]}{f' to {last}' if last else ''}"


def _named(targets: Sequence[str], request: Request) -> str:
    origin = "" if request.settings.rocm_amdgpu_targets else " of the default list"
    return ", ".join(targets) + origin
