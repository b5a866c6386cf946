"""What the installed wheels were built with, and what they use here."""

import importlib.metadata
from typing import Any

from jaxlib_kernels._loader import describe


def build_info() -> dict[str, Any]:
    """Says how the wheels were built and which libraries they find, as plain data.

    This loads each vendor library that is installed, and needs no GPU.
    """
    info = describe()
    mkl = info["libraries"].get("mkl")
    return {
        "version": importlib.metadata.version("jaxlib-kernels"),
        "target_cpu_features": _target_cpu_features(info["options"].get("copts", [])),
        "avx": "avx" in info["cpu_features"],
        "simd": importlib.import_module("jaxlib_kernels._kernels").simd,
        "mkl": mkl is not None,
        "lapack": "mkl" if mkl and mkl["path"] else "scipy",
        **info,
    }


def _target_cpu_features(copts: list[str]) -> str:
    if "-march=native" in copts:
        return "native"
    return "release" if "-mavx" in copts else "default"
