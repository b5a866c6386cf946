"""Opens the library of a package's kernels. The wheel rule copies this into the package.

It goes through ctypes, and not through an extension module, so that one wheel serves every Python.
"""

import ctypes
import json
import os
from collections.abc import Mapping, Sequence
from ctypes import c_bool, c_char_p, c_int, c_void_p, py_object
from pathlib import Path
from typing import Any

_Answer = ctypes.CFUNCTYPE(None, c_char_p, c_bool)
_LIBRARY_FIELDS = ("sonames", "distributions", "folders", "cython_module")


def _function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Any:
    """Returns a C function that is called with the GIL, as the library reads sys.path."""
    return ctypes.PYFUNCTYPE(result, *arguments)((name, library))


try:
    _LIBRARY = ctypes.CDLL(str(Path(__file__).with_name("_libkernels.so")))
except OSError as error:
    raise ImportError(str(error), name=__name__) from None
if _refusal := _function(_LIBRARY, "JaxlibBuilderStart", c_char_p)():
    raise ImportError(_refusal.decode(), name=__name__)

_DESCRIPTION = json.loads(_function(_LIBRARY, "JaxlibBuilderDescribe", c_char_p)())
_locate = _function(_LIBRARY, "JaxlibBuilderLocate", None, c_char_p, c_void_p, c_int)
_provide = _function(_LIBRARY, "JaxlibBuilderProvide", None, c_char_p, c_char_p, c_void_p)
_load = _function(_LIBRARY, "JaxlibBuilderLoad", None, c_char_p, _Answer)
_capsule = _function(ctypes.pythonapi, "PyCapsule_New", py_object, c_void_p, c_void_p, c_void_p)
_capsule_name = _function(ctypes.pythonapi, "PyCapsule_GetName", c_char_p, py_object)
_pointer = _function(ctypes.pythonapi, "PyCapsule_GetPointer", c_void_p, py_object, c_char_p)

cpu_features: str = _DESCRIPTION["cpu_features"]
simd: str | None = _DESCRIPTION["simd"]
ffi_version: tuple[int, ...] = tuple(_DESCRIPTION["ffi_version"])


def handlers() -> list[tuple[str, str, object]]:
    """Returns the kernel's name, the platform and a capsule for each XLA FFI handler."""
    return [(*names, _capsule(address, None, None)) for *names, address in _DESCRIPTION["handlers"]]


def stages() -> list[tuple[str, str, int, object, int]]:
    """Returns each stage's kernel, platform, number and capsule, and its state's type or 0."""
    return [
        (name, platform, number, _capsule(address, None, None), state)
        for name, platform, number, address, state in _DESCRIPTION["stages"]
    ]


def libraries() -> dict[str, dict[str, Any]]:
    """Describes each lazy library, by its name."""
    rows = _DESCRIPTION["libraries"]
    return {name: dict(zip(_LIBRARY_FIELDS, row, strict=True)) for name, *row in rows}


def locate_library(name: str, paths: Sequence[str]) -> None:
    """Sets the files to try for a lazy library."""
    _locate(_known(name), (c_char_p * len(paths))(*map(os.fsencode, paths)), len(paths))


def provide_library(name: str, capsules: Mapping[str, object]) -> None:
    """Gives a lazy library its functions, as Cython exports them."""
    library = _known(name)
    for symbol, capsule in capsules.items():
        _provide(library, symbol.encode(), _pointer(capsule, _capsule_name(capsule)))


def load_library(name: str) -> str:
    """Opens a lazy library and returns its path, or raises ImportError."""
    answers: list[tuple[bytes, bool]] = []
    _load(_known(name), _Answer(lambda *answer: answers.append(answer)))
    ((text, is_loaded),) = answers
    if not is_loaded:
        raise ImportError(os.fsdecode(text), name=name)
    return os.fsdecode(text)


def _known(name: str) -> bytes:
    if name not in libraries():
        raise ValueError(f"This extension has no lazy library named {name}.")
    return name.encode()
