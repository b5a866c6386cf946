"""Debian 13's HIP, hipBLAS and hipSOLVER headers, got without changing the system."""

import shutil

from support.debian import debian_tree

_PACKAGES = ("libamdhip64-dev", "libhipblas-dev", "libhipsolver-dev", "libhipsparse-dev")


def rocm_path():
    """A folder for `--rocm_path`: ROCm 5.7's headers, kept in the cache. Do not write in it."""
    return debian_tree("rocm", *_PACKAGES)


def rocm_path_without_math(folder):
    """The same, with HIP's headers alone."""
    shutil.copytree(rocm_path() / "include" / "hip", folder / "include" / "hip")
    return folder
