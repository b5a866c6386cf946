"""The ABI of a Python module, which decides the Pythons that can import it."""

visibility("//toolchains/...")

_STABLE_ABI = str(Label(":stable_abi"))

# The minor version of the first Python whose limited API is enough for nanobind.
_OLDEST_STABLE = 12

def is_free_threaded(version):
    return version.endswith("-ft")

def short_name(version):
    """Returns a Python's version as its files have it: `3.13t` for `3.13-ft`."""
    return version.replace("-ft", "t")

def _has_stable_abi(version):
    return not is_free_threaded(version) and int(version.partition(".")[2]) >= _OLDEST_STABLE

def limited_api(version):
    """Returns the `defines` that hold code to the stable ABI; none for a Python that cannot use it."""
    return ["Py_LIMITED_API=0x030%X0000" % _OLDEST_STABLE] if _has_stable_abi(version) else []

def abi_of(version, wants_stable_abi = False):
    """Names the ABI of a module.

    Args:
      version: The Python that it is built for, such as `3.13-ft`.
      wants_stable_abi: Whether it keeps to the stable ABI where that Python allows.

    Returns:
      A struct with its wheel `tag`, such as `cp313-cp313t`, and its file's `suffix`, in which
      `{triple}` stands for the target's platform.
    """
    if wants_stable_abi and _has_stable_abi(version):
        return struct(tag = "cp3%d-abi3" % _OLDEST_STABLE, suffix = ".abi3.so")
    abi = short_name(version).replace(".", "")
    return struct(
        tag = "cp%s-cp%s" % (abi.removesuffix("t"), abi),
        suffix = ".cpython-%s-{triple}.so" % abi,
    )

# nanobind and any other library that sees Python must be compiled as the module is.
choose_abi = transition(
    implementation = lambda _settings, attr: {_STABLE_ABI: attr.stable_abi},
    inputs = [],
    outputs = [_STABLE_ABI],
)
