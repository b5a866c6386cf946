"""The names that `--wheels` takes. They are JAX's, in every kind of workspace."""

from jaxlib_builder.targets.accelerator import CUDA, ROCM, VENDORS
from jaxlib_builder.targets.lists import split_list

JAXLIB = "jaxlib"
CUDA_PLUGIN, ROCM_PLUGIN = CUDA.plugin, ROCM.plugin

_OF_VENDORS = [wheel for vendor in VENDORS for wheel in vendor.wheels]
# Parts of JAX itself, with no counterpart among kernel wheels.
JAX_CHECKOUT_ONLY = ("jax", *(w for w in _OF_VENDORS if w not in (CUDA_PLUGIN, ROCM_PLUGIN)))


def parse_selectors(text: str) -> tuple[str, ...]:
    """Splits a comma-separated list, resolving repeats and aliases such as `CUDA_PLUGIN`."""
    names = split_list(text.lower().replace("_", "-"))
    return tuple(dict.fromkeys(f"jax-{n}" if f"jax-{n}" in _OF_VENDORS else n for n in names))
