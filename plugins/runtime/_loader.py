"""Registers a kernel package's handlers with JAX. The wheel rule copies this into the package."""

import collections
import functools
import importlib
import importlib.metadata
import json
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

_PACKAGE = __name__.rpartition(".")[0]
# This comes before JAX's import: on too old a CPU it raises the ImportError that says what to do.
_KERNELS = importlib.import_module(f"{_PACKAGE}._kernels")


def target(kernel: str) -> str:
    """Returns the kernel's name in XLA, where the handlers of all packages share one namespace."""
    return f"{_PACKAGE}.{kernel}"


def batched_call(
    kernel: str,
    signature: str,
    *,
    dtypes: Sequence[Any] | None = None,
    sizes: Mapping[str, int] | None = None,
    shared: Sequence[int] = (),
) -> Callable[..., Any]:
    """Returns a function that calls a kernel on a batch, with broadcasting, `vmap` and sharding.

    `signature` names the last dimensions of each operand and result, as in "(m,n),(n)->(m)"; the
    dimensions before those are the batch. `dtypes` are the results', by default the first
    operand's. `sizes` gives the dimensions that only results have. `shared` numbers the operands
    that the handler can reuse along the batch's last axes, so that they are not broadcast there.
    Keywords of the returned function are the handler's attributes.
    """
    call = importlib.import_module(f"{_PACKAGE}._batched_call").call
    return functools.partial(call, target(kernel), signature, dtypes, sizes or {}, shared)


def register_handlers(version: str) -> None:
    """Registers the CPU handlers, and those of each installed plugin wheel that suits them.

    `version` is the package's version, used only if the package has no installed metadata.
    """
    _register(_PACKAGE)
    installed = importlib.metadata.distributions(name=_PACKAGE)
    version = next((distribution.version for distribution in installed), version)
    for plugin in _plugins():
        assert plugin.dist is not None
        try:
            if not _satisfies(version, pin=plugin.dist.version):
                raise ImportError(f"it is version {plugin.dist.version}, not {version}")
            _refuse_other_sources(plugin.module)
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
    """Returns how the package and its plugins were built, and where their libraries load from."""
    plugins = {
        plugin.name: {"error": _skipped[plugin.module]}
        if plugin.module in _skipped
        else _describe(plugin.module)
        for plugin in _plugins()
    }
    return {**_describe(_PACKAGE), "plugins": plugins}


class _Stage(NamedTuple):
    """One JAXLIB_BUILDER_STAGE. `state_type` tells types apart, and is 0 if it makes no state."""

    kernel: str
    platform: str
    number: int
    capsule: object
    state_type: int


# In the order of XLA_FFI_ExecutionStage.
_STAGE_NAMES = ("instantiate", "prepare", "initialize", "execute", "record")
_skipped: dict[str, str] = {}
_served_by: dict[tuple[str, str], str] = {}


def _plugins() -> list[importlib.metadata.EntryPoint]:
    """Returns the installed plugins: first those that JAX has a plugin for, then the newest."""

    def preference(plugin: importlib.metadata.EntryPoint) -> tuple[bool, list[int], str]:
        name = "rocm60" if plugin.name == "rocm6" else plugin.name  # As JAX spells it.
        found = importlib.metadata.distributions(name=f"jax-{name}-plugin")
        return bool(list(found)), _release(plugin.name), plugin.name

    plugins = importlib.metadata.entry_points(group=f"{_PACKAGE}.plugins")
    return sorted(plugins, key=preference, reverse=True)


def _satisfies(version: str, pin: str) -> bool:
    """Says whether pip accepts `version` for the requirement `==pin`. Both are in normal form."""

    def without_zeros(text: str) -> str:
        return re.sub(r"^([\d!.]+?)(\.0)+(?=$|[a-z+]|\.[a-z])", r"\1", text)

    return without_zeros(version if "+" in pin else version.partition("+")[0]) == without_zeros(pin)


def _refuse_other_sources(plugin: str) -> None:
    if not str(importlib.import_module(f"{plugin}._kernels").__file__).endswith(".py"):
        raise ImportError(f"it has another runtime than {_PACKAGE}. Build both wheels in one run")
    ours, theirs = _sources(_PACKAGE), _sources(plugin)
    if changed := [path for path in ours if theirs.get(path, ours[path]) != ours[path]]:
        raise ImportError(
            f"it and {_PACKAGE} were built from different versions of {changed[0]}. "
            "Build both wheels in one run, and install both again"
        )


def _sources(package: str) -> dict[str, str]:
    """Returns the digest of each file that a package's extension was compiled from, by path."""
    module = importlib.import_module(f"{package}._kernels")
    path = Path(str(module.__file__)).with_name("_sources.json")
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _register(package: str) -> None:
    kernels = importlib.import_module(f"{package}._kernels")
    handlers = kernels.handlers()
    stages = [_Stage(*stage) for stage in kernels.stages()]

    # JAX comes first: without its settings, jaxlib's binary would log to stderr as it loads.
    import jax

    # jax.ffi came with JAX 0.5.0.
    ffi = getattr(jax, "ffi", None) or importlib.import_module("jax.extend.ffi")
    # XLA would notice each of these faults only later, and then fail to start the platform at all.
    _refuse_newer_ffi(package, kernels.ffi_version)
    if handlers:
        _refuse_older_ffi(package, kernels.ffi_version, handlers[0][2])
    _check_states(package, kernels.ffi_version, stages)
    bundles = _bundles(package, handlers, stages)
    for kernel, platform in bundles:
        if (other := _served_by.get((kernel, platform), package)) != package:
            raise ImportError(f"{other} already has the {platform} handlers")
    _served_by.update(dict.fromkeys(bundles, package))
    for name, library in kernels.libraries().items():
        kernels.locate_library(name, list(_library_paths(name, library)))

    for (kernel, platform), bundle in bundles.items():
        # JAX holds a handler until its platform starts, so this needs no GPU or driver.
        handler = bundle if len(bundle) > 1 else bundle["execute"]
        ffi.register_ffi_target(target(kernel), handler, platform=platform)


def _bundles(
    package: str, handlers: list[tuple[str, str, object]], stages: list[_Stage]
) -> dict[tuple[str, str], dict[str, object]]:
    """Groups the capsules by kernel and platform, and then by the name of their stage."""
    counts = collections.Counter((kernel, platform) for kernel, platform, _ in handlers)
    for (kernel, platform), count in counts.items():
        if count > 1:
            raise ImportError(f"{package} has {count} {platform} handlers named {kernel}")
    bundles = {(kernel, platform): {"execute": capsule} for kernel, platform, capsule in handlers}
    for stage in stages:
        name, bundle = _STAGE_NAMES[stage.number], bundles.get((stage.kernel, stage.platform))
        whose = f"for the {stage.platform} kernel {stage.kernel}"
        if bundle is None:
            raise ImportError(
                f"{package} has the {name} stage but no handler {whose}. "
                "Add a JAXLIB_BUILDER_HANDLER of that name and platform."
            )
        if name in bundle:
            raise ImportError(f"{package} has two {name} stages {whose}. Remove one.")
        bundle[name] = stage.capsule
    return bundles


def _check_states(package: str, built: tuple[int, int], stages: list[_Stage]) -> None:
    platforms: dict[int, str] = {}
    for stage in (stage for stage in stages if stage.state_type):
        # FFI 0.3 moved the fields that pass a state, and these releases know only the new places.
        if built < (0, 3) and [0, 9, 1] <= _release(_installed_jaxlib()) < [0, 10]:
            raise ImportError(
                f"{package} was built with version {_dotted(built)} of XLA's FFI, and the state "
                f"of its kernel {stage.kernel} would crash jaxlib {_installed_jaxlib()}. "
                f"Upgrade jax and jaxlib to 0.10.0 or later, or {_rebuild_advice('0.9.1')}."
            )
        # Each platform has a copy of XLA that numbers types for itself, and a type has one id.
        if (other := platforms.setdefault(stage.state_type, stage.platform)) != stage.platform:
            raise ImportError(
                f"{package} uses the state type of its kernel {stage.kernel} on both {other} and "
                f"{stage.platform}. Give each platform a type of its own."
            )


def _refuse_newer_ffi(package: str, built: tuple[int, int]) -> None:
    installed, offered = _installed_jaxlib(), _installed_ffi()
    needed = _build_record(package).get("components", {}).get("xla_ffi", "0")
    if offered and offered < built:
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


def _refuse_older_ffi(package: str, built: tuple[int, int], handler: object) -> None:
    installed, offered = _installed_jaxlib(), _installed_ffi()
    if offered and offered[0] > built[0]:
        problem = f"needs {offered[0]}.0 or later"
    elif "API version" in (refusal := _xla_error(handler, f"{package}:ffi-version")):
        minimum = re.search(r"Minimum supported API version is \(([\d.]+)\)", refusal)
        problem = f"needs {minimum[1]} or later" if minimum else "does not accept it"
    else:
        return
    raise ImportError(
        f"{package} was built with version {_dotted(built)} of XLA's FFI, but jaxlib {installed} "
        f"{problem}. Install an older jax and jaxlib, or "
        f"{_rebuild_advice(_dotted(_release(installed)))}."
    )


def _xla_error(handler: object, spare_name: str) -> str:
    """Registers a handler under an unused name, and returns XLA's error or an empty string.

    There is no other way to learn the oldest FFI version that XLA accepts.
    """
    try:
        # Unlike jax.ffi's function, this one answers at once, and a refusal harms nothing.
        register = importlib.import_module("jaxlib.xla_client")._xla.register_custom_call_target
        register(spare_name, handler, "Host", 1)
    except (AttributeError, ImportError, TypeError):
        pass  # It is private. A jaxlib that has changed it may still run the kernels.
    except RuntimeError as refusal:
        return str(refusal)
    return ""


def _rebuild_advice(jaxlib: str) -> str:
    return (
        f"rebuild the wheel with jaxlib>={jaxlib} in its dependencies or "
        f'oldest_jaxlib = "{jaxlib}" in [tool.jaxlib-builder.workspace]'
    )


def _installed_jaxlib() -> str:
    import jaxlib.version

    return str(jaxlib.version.__version__)


def _installed_ffi() -> tuple[int, ...]:
    """Returns the FFI version in jaxlib's headers, or an empty tuple if it has none."""
    import jaxlib.version

    header = Path(jaxlib.version.__file__).parent / "include/xla/ffi/api/c_api.h"
    text = header.read_text(encoding="utf-8") if header.is_file() else ""
    return tuple(map(int, re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", text)))


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))


def _library_paths(name: str, library: dict[str, Any]) -> Iterator[str]:
    """Yields the paths to try for a lazy library: in pip's packages, the system, its `folders`."""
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
    return str(kernels.load_library(name))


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
