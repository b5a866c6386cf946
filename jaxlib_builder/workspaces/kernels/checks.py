"""The preflight checks that only a kernel workspace needs."""

from collections.abc import Iterator

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight import gpus, programs
from jaxlib_builder.preflight.check import Check, Request
from jaxlib_builder.workspaces.kernels.rocm import hip_clang_major

# The workspace lends a local compiler its C++ library, so only the compiler's own headers count.
_C = "#include <stddef.h>\nsize_t size;\n"


def clang_works(request: Request) -> Iterator[Problem]:
    if (clang := programs.local_clang(request)) and not programs.compiles(clang, _C):
        yield Problem(
            f"{clang} cannot compile a file that includes only its own stddef.h.",
            "Reinstall it, or leave --clang_path out to use the locked clang.",
        )


def clang_suits_cuda(request: Request) -> Iterator[Problem]:
    return gpus.clang_is_new_enough(request)


def compiler_knows_the_amd_targets(request: Request) -> Iterator[Problem]:
    """Checks them against the locked clang for HIP, whose targets all have device libraries."""
    if request.plan.rocm:
        yield from gpus.targets_beyond_clang(request, hip_clang_major())
        yield from gpus.unlisted_targets(request, hip_clang_major())


CHECKS: tuple[Check, ...] = (
    clang_works,
    clang_suits_cuda,
    compiler_knows_the_amd_targets,
)
