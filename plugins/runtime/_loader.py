"""Registers a kernel package's handlers with JAX. The wheel rule copies this into the package."""

import collections
import importlib
import importlib.metadata
import json
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGE = __name__.rpartition(".")[0]
# Before JAX is imported: on too old a CPU this raises the ImportError that says what to do.
_KERNELS = importlib.import_module(f"{_PACKAGE}._kernels")


def target(kernel: str) -> str:
    """The kernel's name in XLA, where the handlers of all packages share one namespace."""
    return f"{_PACKAGE}.{kernel}"


def register_handlers(version: str) -> None:
    """Registers the CPU handlers, and those of each installed plugin wheel of this version."""
    _register(_PACKAGE)
    for plugin in _plugins():
        assert plugin.dist is not None
        try:
            if plugin.dist.version != version:
                raise ImportError(f"it is version {plugin.dist.version}, not {version}")
            _register(plugin.module)
        except ImportError as error:
            # A bad plugin must not take the CPU kernels down with it.
            _skipped[plugin.module] = reason = str(error).removesuffix(".")
            message = f"Skipping {plugin.dist.name}: {reason}. Its kernels are unavailable."
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def load_library(name: str) -> str:
    """Loads a `lazy_library` of the CPU extension now. Returns its path, or raises ImportError."""
    return _load_library(_KERNELS, name)


def describe() -> dict[str, Any]:
    """How the package and its plugins were built, and where their libraries load from."""
    plugins = {
        plugin.name: {"error": _skipped[plugin.module]}
        if plugin.module in _skipped
        else _describe(plugin.module)
        for plugin in _plugins()
    }
    return {**_describe(_PACKAGE), "plugins": plugins}


_skipped: dict[str, str] = {}
_served_by: dict[tuple[str, str], str] = {}


def _plugins() -> list[importlib.metadata.EntryPoint]:
    """Of cuda12 and cuda13, the first is the one that JAX has a plugin for, or else the newer."""

    def preference(plugin: importlib.metadata.EntryPoint) -> tuple[bool, str]:
        found = importlib.metadata.distributions(name=f"jax-{plugin.name}-plugin")
        return bool(list(found)), plugin.name

    plugins = importlib.metadata.entry_points(group=f"{_PACKAGE}.plugins")
    return sorted(plugins, key=preference, reverse=True)


def _register(package: str) -> None:
    kernels = importlib.import_module(f"{package}._kernels")
    _check_ffi_version(package, kernels.ffi_version)
    handlers = kernels.handlers()
    # XLA would notice only later, and then fail to start the platform at all.
    counts = collections.Counter((kernel, platform) for kernel, platform, _ in handlers)
    for (kernel, platform), count in counts.items():
        if count > 1:
            raise ImportError(f"{package} has {count} {platform} handlers named {kernel}")
        if (other := _served_by.get((kernel, platform), package)) != package:
            raise ImportError(f"{other} already has the {platform} handlers")
    _served_by.update(dict.fromkeys(counts, package))
    for name, library in kernels.libraries().items():
        kernels.locate_library(name, list(map(os.fsencode, _candidates(name, library))))

    import jax

    for kernel, platform, capsule in handlers:
        # JAX holds a handler until its platform starts, so this needs no GPU or driver.
        jax.ffi.register_ffi_target(target(kernel), capsule, platform=platform)


def _check_ffi_version(package: str, built: tuple[int, int]) -> None:
    """XLA accepts a handler that is too new for it, and then cannot start the platform."""
    import jaxlib.version

    installed = jaxlib.version.__version__
    needed = _build_record(package).get("components", {}).get("xla_ffi", "0")
    header = Path(jaxlib.version.__file__).parent / "include/xla/ffi/api/c_api.h"
    text = header.read_text(encoding="utf-8") if header.is_file() else ""
    offered = tuple(map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", text)))
    if offered and (offered[0] != built[0] or offered < built):
        problem = f"jaxlib {installed} has version {_dotted(offered)}"
    elif _release(installed) < _release(needed):
        # The interface also grows between changes of its number.
        problem = f"jaxlib {installed} is older than {needed}, whose headers it was built with"
    else:
        return
    raise ImportError(
        f"{package} needs version {_dotted(built)} of XLA's FFI, but {problem}. "
        "Upgrade jax and jaxlib, or rebuild the wheel for this jaxlib."
    )


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _candidates(name: str, library: dict[str, Any]) -> Iterator[str]:
    """Where a lazy library may be: in pip's packages, the system's folders, or its own."""
    chosen = os.environ.get(f"{_PACKAGE}_{name}_LIBRARY".upper())
    if chosen is not None:
        yield from filter(None, [chosen])
        return
    for wanted in library["distributions"]:
        for distribution in importlib.metadata.distributions(name=wanted):
            files = distribution.files or ()
            yield from (str(file.locate()) for file in files if file.name in library["sonames"])
    yield from library["sonames"]
    for folder in map(os.path.expandvars, library["folders"]):
        paths = (Path(folder, soname) for soname in library["sonames"])
        yield from (str(path) for path in paths if path.is_absolute() and os.access(path, os.R_OK))


def _load_library(kernels: ModuleType, name: str) -> str:
    if module := kernels.libraries().get(name, {}).get("cython_module"):
        kernels.provide_library(name, importlib.import_module(module).__pyx_capi__)
    try:
        return os.fsdecode(kernels.load_library(name))
    except RuntimeError as error:
        raise ImportError(str(error), name=name) from None


def _build_record(package: str) -> dict[str, Any]:
    for distribution in importlib.metadata.distributions(name=package):
        return dict(json.loads(distribution.read_text("jaxlib-builder.json") or "{}"))
    return {}


def _describe(package: str) -> dict[str, Any]:
    kernels = importlib.import_module(f"{package}._kernels")
    record = _build_record(package)
    libraries = {}
    for name in sorted(kernels.libraries()):
        try:
            libraries[name] = {"path": _load_library(kernels, name), "error": None}
        except ImportError as error:
            libraries[name] = {"path": None, "error": str(error)}
    return {
        "cpu_features": re.findall(r"\w+", kernels.cpu_features.lower()),
        "ffi_version": _dotted(kernels.ffi_version),
        "libraries": libraries,
        "options": record.get("options", {}),
        "components": record.get("components", {}),
    }
