"""Hands SciPy's LAPACK to the CPU kernels."""

import functools
import importlib

from jaxlib_kernels._loader import load_library


@functools.cache
def load_lapack() -> None:
    """Loads SciPy's LAPACK. Kernels call this while traced, so other users never import SciPy."""
    configuration = importlib.import_module("scipy").show_config(mode="dicts")
    if configuration.get("Build Dependencies", {}).get("blas", {}).get("cython blas ilp64"):
        raise ImportError(
            "This SciPy's cython_lapack takes 64-bit integers, and jaxlib_kernels passes 32-bit "
            "ones. Install a SciPy built without ILP64, as its official wheels are."
        )
    load_library("scipy")
