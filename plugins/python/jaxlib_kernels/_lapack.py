"""Hands SciPy's LAPACK to the CPU kernels."""

import functools

from jaxlib_kernels._loader import load_library


@functools.cache
def load_lapack() -> None:
    """Called while tracing, so that only those who need SciPy wait for its import."""
    load_library("scipy")
