"""The names that `--wheels` takes. They are JAX's, in every kind of workspace."""

import re

from jaxlib_builder.targets.lists import split_list

JAXLIB = "jaxlib"
CUDA_PLUGIN = "jax-cuda-plugin"
ROCM_PLUGIN = "jax-rocm-plugin"

# Parts of JAX itself, with no counterpart among kernel wheels.
JAX_CHECKOUT_ONLY = (
    "jax",
    "jax-cuda-pjrt",
    "jax-rocm-pjrt",
    "jax-oneapi-plugin",
    "jax-oneapi-pjrt",
    "mosaic-gpu-cuda",
)

_WITHOUT_PREFIX = re.compile(r"(cuda|rocm|oneapi)-(plugin|pjrt)")


def parse_selectors(text: str) -> tuple[str, ...]:
    """Splits a comma-separated list, resolving repeats and aliases such as `CUDA_PLUGIN`."""
    names = split_list(text.lower().replace("_", "-"))
    return tuple(dict.fromkeys(f"jax-{n}" if _WITHOUT_PREFIX.fullmatch(n) else n for n in names))
