"""CPU and GPU kernels for stock JAX. Importing the package registers them."""

import importlib.metadata

# `_loader` comes first: it checks the CPU before JAX is imported.
from jaxlib_kernels import _loader, blas, linalg, prng, solver, sparse
from jaxlib_kernels._build_info import build_info

__all__ = ["blas", "build_info", "linalg", "prng", "solver", "sparse"]
__version__ = importlib.metadata.version("jaxlib-kernels")

_loader.register_handlers(__version__)
