"""The CUDA settings."""

from collections.abc import Iterator

from jaxlib_builder.accelerators.cuda import ARCHITECTURES
from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request
from jaxlib_builder.settings.selectors import CUDA_PLUGIN


def toolkit_knows_the_architectures(request: Request) -> Iterator[Problem]:
    if cuda := request.plan.cuda:
        known = ARCHITECTURES[cuda.version]
        if unknown := [str(each) for each in cuda.capabilities if each.architecture not in known]:
            yield Problem(
                f"CUDA {cuda.version} cannot compile for {', '.join(unknown)}.",
                f"Choose --cuda_compute_capabilities from {' '.join(known)}.",
            )


def capabilities_have_an_effect(request: Request) -> Iterator[Problem]:
    source = request.settings.source_of("cuda_compute_capabilities")
    if source == "flag" and not request.plan.cuda:
        yield Problem(
            "--cuda_compute_capabilities has no effect, because no CUDA wheel is being built.",
            f"Add {CUDA_PLUGIN} to --wheels.",
            is_warning=True,
        )
