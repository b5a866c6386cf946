"""The options that say where results are kept and where actions run."""

import hashlib
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jaxlib_builder.bazel.cache.disk import DiskCache
from jaxlib_builder.bazel.cache.remote import remote_options
from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.bazel.version import is_pinned_before
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.system.files import sha256_of

_NATIVE = re.compile(r"-m(arch|cpu|tune)=native|--config=native_arch")
_REMOTE = re.compile(r"--remote_(http_)?cache=.|--config=\w*(cache|rbe)")
_ACTION_VARIABLES = ("action_env", "host_action_env")
_CPU_FACTS = re.compile(r"^(?:vendor_id|cpu family|model|flags|CPU part|Features)\s*:.*", re.M)


@dataclass(frozen=True)
class CachedBuild:
    """What the caches need to know of a plan. `local_clang` is one that no action declares."""

    workspace: Path
    is_jax: bool
    options: Sequence[str]
    local_clang: Path | None = None


def cache_options(build: CachedBuild, settings: Settings, host: Host) -> tuple[str, ...]:
    """They go before the user's own options, which override them."""
    disk = DiskCache.of(settings, host, build.workspace)
    # Our own rules put the CPU into their keys when they are asked for `native` by that name.
    is_keyed = not build.is_jax and settings.target_cpu_features == "native"
    cpu = cpu_identity() if not is_keyed and any(map(_NATIVE.search, build.options)) else ""
    if cpu and settings.remote_executor:
        raise RefusedError(
            "With --remote_executor, `native` would mean whichever CPU each worker has.",
            "Pass --target_cpu_features=release, or --bazel_options=--copt=-march=NAME.",
        )
    options = [
        *_disk_options(disk, build, settings, cpu),
        *remote_options(settings, is_jax=build.is_jax),
    ]
    is_remote = any(map(_REMOTE.match, (*options, *build.options)))
    if settings.remote_cache or settings.remote_executor or not build.is_jax:
        # Otherwise a hit leaves its files in the cache, where they may be gone when needed.
        options += ("--remote_download_outputs=all", "--noexperimental_inmemory_dotd_files")
    if cpu and (is_remote or (disk and not disk.is_default)):
        options += _keyed_by(cpu)
    if build.is_jax and build.local_clang and build.local_clang.is_file():
        # JAX's actions name it by its path, which says nothing of an upgrade in place.
        digest = _compiler_digest(build.local_clang)
        options += (f"--{kind}=JAXLIB_BUILDER_CLANG={digest}" for kind in _ACTION_VARIABLES)
    return tuple(options)


def _disk_options(
    disk: DiskCache | None, build: CachedBuild, settings: Settings, cpu: str
) -> Iterator[str]:
    if disk and disk.folder.exists() and not disk.folder.is_dir():
        raise RefusedError(
            f"The disk cache, {disk.folder}, is not a folder.", "Check --disk_cache."
        )
    if last_value(settings.bazel_options, "disk_cache") is None:
        # What no cache key holds gets a folder of its own, which leaves the actions as they are.
        part = f"local-{_short_hash(cpu)}" if cpu and disk and disk.is_default else ""
        yield f"--disk_cache={disk.folder / part if disk else ''}"
    can_collect = not (settings.bazel_path or is_pinned_before(build.workspace, 7, 4))
    if disk and disk.bound and can_collect:
        # For plain `bazel` commands, after which nothing of ours runs.
        yield f"--experimental_disk_cache_gc_max_size={disk.bound}"


def _keyed_by(cpu: str) -> tuple[str, ...]:
    """The property reaches every action, but only on a platform that has none of its own."""
    kinds = (*_ACTION_VARIABLES, "remote_default_exec_properties")
    return tuple(f"--{kind}=JAXLIB_BUILDER_NATIVE_CPU={cpu}" for kind in kinds)


def cpu_identity() -> str:
    """Differs between any two CPUs on which `-march=native` could mean different things."""
    with suppress(OSError):
        if facts := _CPU_FACTS.findall(Path("/proc/cpuinfo").read_text()):
            return _short_hash("\n".join(sorted(set(facts))))
    return _short_hash(platform.node())


def _compiler_digest(clang: Path) -> str:
    """Digests the program and the libraries beside it that hold most of its code."""
    program = clang.resolve()
    patterns = ("lib*/libclang-cpp.*", "lib*/libLLVM*.so*", "lib*/libLLVM.dylib")
    libraries = {path.resolve() for each in patterns for path in program.parent.parent.glob(each)}
    files = filter(Path.is_file, (program, *libraries))
    return _short_hash(" ".join(sorted(map(sha256_of, files))))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
