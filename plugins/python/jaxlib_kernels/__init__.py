"""CPU and GPU kernels for stock JAX. Importing the package registers them."""

import importlib.metadata

from jaxlib_kernels import linalg, prng
from jaxlib_kernels._loader import register_handlers

__all__ = ["linalg", "prng"]
__version__ = importlib.metadata.version("jaxlib-kernels")

register_handlers(__version__)
