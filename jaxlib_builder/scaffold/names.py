"""A new project's name, which must serve pip and `import` alike."""

import keyword
import sys

from packaging.utils import InvalidName, canonicalize_name

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.wheels.project import is_part_of_jax

# Wheels' names are longer still, and must fit in a file name.
_LONGEST = 100
_NEEDED_BESIDE_IT = ("jaxlib_builder", "ml_dtypes", "numpy", "opt_einsum", "pip", "pytest", "scipy")


def package_of(name: str) -> str:
    """The name that the project is imported by."""
    if len(name) > _LONGEST:
        raise _unfit(f"{name[:20]}...", f"it is longer than {_LONGEST} characters")
    try:
        package = canonicalize_name(name, validate=True).replace("-", "_")
    except InvalidName:
        raise _unfit(name, "pip takes ASCII letters and digits, with [-_.] between") from None
    if not package.isidentifier() or keyword.iskeyword(package):
        raise _unfit(name, f"`import {package}` is not valid Python")
    if package in sys.stdlib_module_names:
        raise _unfit(name, f"Python has a module named {package}")
    if is_part_of_jax(package) or package in _NEEDED_BESIDE_IT:
        raise _unfit(name, f"installing it would replace {package}")
    return package


def _unfit(name: str, reason: str) -> RefusedError:
    return RefusedError(
        f"A project cannot be named {name!r}: {reason}.",
        "Choose another name with --name, as in --name=my-kernels.",
    )
