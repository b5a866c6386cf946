"""Debian's HIP, hipBLAS and hipSOLVER headers, got without changing the system."""

from support.debian import debian_tree

_PACKAGES = ("libamdhip64-dev", "libhipblas-dev", "libhipsolver-dev", "libhipsparse-dev")


def rocm_path():
    """A folder for `--rocm_path`: ROCm 5.7's headers, kept in the cache. Do not write in it."""
    return debian_tree("rocm", *_PACKAGES)


def rocm_path_of_debian_12():
    """What `apt-get install libamdhip64-dev` puts in /usr there: HIP 5.2's headers alone."""
    return debian_tree("hip", "libamdhip64-dev", suite="bookworm")
