"""Registers a kernel package's handlers with JAX. The wheel rule copies this into the package."""

import collections
import importlib
import importlib.metadata
import warnings

import jax

_PACKAGE = __name__.rpartition(".")[0]


def target(kernel: str) -> str:
    """The kernel's name in XLA, where the handlers of all packages share one namespace."""
    return f"{_PACKAGE}.{kernel}"


def register_handlers(version: str) -> None:
    """Registers the CPU handlers, and those of each installed plugin wheel of this version."""
    _register(_PACKAGE)
    for plugin in importlib.metadata.entry_points(group=f"{_PACKAGE}.plugins"):
        assert plugin.dist is not None
        try:
            if plugin.dist.version != version:
                raise ImportError(f"it is version {plugin.dist.version}, not {version}")
            _register(plugin.module)
        except ImportError as error:
            # A bad plugin must not take the CPU kernels down with it.
            message = f"Skipping {plugin.dist.name}: {error}. Its kernels are unavailable."
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def _register(package: str) -> None:
    handlers = importlib.import_module(f"{package}._kernels").handlers()
    # XLA would notice only later, and then fail to start the platform at all.
    counts = collections.Counter((kernel, platform) for kernel, platform, _ in handlers)
    for (kernel, platform), count in counts.items():
        if count > 1:
            raise ImportError(f"{package} has {count} {platform} handlers named {kernel}")
    for kernel, platform, capsule in handlers:
        # JAX holds a handler until its platform starts, so this needs no GPU or driver.
        jax.ffi.register_ffi_target(target(kernel), capsule, platform=platform)
