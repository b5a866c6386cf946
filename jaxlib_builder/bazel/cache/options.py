"""Chooses the Bazel options that say where results are kept and where actions run."""

import hashlib
import platform
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from jaxlib_builder.bazel.cache.disk import DiskCache
from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.bazel.rc_files import written_options
from jaxlib_builder.bazel.startup import is_pinned_before
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.system.files import sha256_of

_NATIVE = re.compile(r"-m(arch|cpu|tune)=native|--config=native_arch")
_REMOTE = re.compile(r"--remote_(http_)?cache=.|--config=\w*(cache|rbe)")
_ACTION_VARIABLES = ("action_env", "host_action_env")
_CLANG_VARIABLE = "JAXLIB_BUILDER_CLANG"
_CLANG_FOLDER = re.compile(r"clang-([0-9a-f]{12})$")
_CPU_FACTS = re.compile(r"^(?:vendor_id|cpu family|model|flags|CPU part|Features)\s*:.*", re.M)

_GRPC = ("grpc", "grpcs", "unix")
_HEADER = re.compile(r"[\w.-]+=[ -~]+", re.ASCII)
# Bazel's HTTP timeout is for silence, and its gRPC timeout for a whole call.
_HTTP_SECONDS, _GRPC_SECONDS = 10, 30


class CachedBuild(NamedTuple):
    """What the cache options depend on."""

    workspace: Path
    options: Sequence[str]
    # The rules leave the CPU out of their cache keys, even with --target_cpu_features=native.
    keys_omit_cpu: bool = False
    # A compiler that actions name only by its path, which says nothing of an upgrade in place.
    local_clang: Path | None = None
    # The workspace's .bazelrc sets a local strategy, which an executor must override.
    bazelrc_runs_locally: bool = False
    # Without a remote service, the workspace decides which outputs a cache hit fetches.
    keeps_download_defaults: bool = False


def cache_options(build: CachedBuild, settings: Settings, host: Host) -> tuple[str, ...]:
    """Returns the options for caches and executors, to go before the user's own."""
    disk = DiskCache.of(settings, host, build.workspace)
    is_keyed = not build.keys_omit_cpu and settings.target_cpu_features == "native"
    cpu = cpu_identity() if not is_keyed and any(map(_NATIVE.search, build.options)) else ""
    if cpu and settings.remote_executor:
        raise RefusedError(
            "With --remote_executor, `native` would mean whichever CPU each worker has.",
            "Pass --target_cpu_features=release, or --bazel_options=--copt=-march=NAME.",
        )
    clang = _compiler_digest(build.local_clang)
    options = [*_disk_options(disk, build, settings, cpu, clang), *_remote_options(build, settings)]
    is_remote = any(map(_REMOTE.match, (*options, *build.options)))
    if settings.remote_cache or settings.remote_executor or not build.keeps_download_defaults:
        # Otherwise a hit leaves its files in the cache, where they may be gone when needed.
        options += ("--remote_download_outputs=all", "--noexperimental_inmemory_dotd_files")
    if cpu and (is_remote or (disk and not disk.is_default)):
        options += _keyed_by(cpu)
    if clang and (is_remote or not (disk and disk.is_default) or _has_changed(clang, build)):
        options += (f"--{kind}={_CLANG_VARIABLE}={clang}" for kind in _ACTION_VARIABLES)
    return tuple(options)


def _disk_options(
    disk: DiskCache | None, build: CachedBuild, settings: Settings, cpu: str, clang: str
) -> Iterator[str]:
    if disk and disk.folder.exists() and not disk.folder.is_dir():
        raise RefusedError(
            f"The disk cache, {disk.folder}, is not a folder.", "Check --disk_cache."
        )
    if last_value(settings.bazel_options, "disk_cache") is None:
        # A folder for each CPU and compiler keeps their code apart without changing any action.
        names = (cpu and f"local-{_short_hash(cpu)}", clang and f"clang-{clang}")
        part = "-".join(filter(None, names)) if disk and disk.is_default else ""
        yield f"--disk_cache={disk.folder / part if disk else ''}"
    can_collect = not (settings.bazel_path or is_pinned_before(build.workspace, 7, 4))
    if disk and disk.bound and can_collect:
        # For plain `bazel` commands, after which nothing of ours runs.
        yield f"--experimental_disk_cache_gc_max_size={disk.bound}"


def _has_changed(clang: str, build: CachedBuild) -> bool:
    """Says whether Bazel's outputs in this workspace may be those of another clang.

    Until then no action is changed, so that what JAX's build.py compiled stays up to date.
    """
    earlier = written_options(build.workspace)
    folder = _CLANG_FOLDER.search(last_value(earlier, "disk_cache") or "")
    was_keyed = last_value(earlier, f"action_env={_CLANG_VARIABLE}")
    return bool(was_keyed or (folder and folder[1] != clang))


def _keyed_by(cpu: str) -> tuple[str, ...]:
    """Returns the options that put a CPU into the cache key of each action."""
    # The property reaches every action, but only on a platform that has none of its own.
    kinds = (*_ACTION_VARIABLES, "remote_default_exec_properties")
    return tuple(f"--{kind}=JAXLIB_BUILDER_NATIVE_CPU={cpu}" for kind in kinds)


def cpu_identity() -> str:
    """Returns a hash that differs between CPUs on which `-march=native` could differ."""
    with suppress(OSError):
        if facts := _CPU_FACTS.findall(Path("/proc/cpuinfo").read_text()):
            return _short_hash("\n".join(sorted(set(facts))))
    return _short_hash(platform.node())


def _compiler_digest(clang: Path | None) -> str:
    """Returns a hash of clang and of the libraries beside it that hold most of its code."""
    if not (clang and clang.is_file()):
        return ""
    program = clang.resolve()
    patterns = ("lib*/libclang-cpp.*", "lib*/libLLVM*.so*", "lib*/libLLVM.dylib")
    libraries = {path.resolve() for each in patterns for path in program.parent.parent.glob(each)}
    files = filter(Path.is_file, (program, *libraries))
    return _short_hash(" ".join(sorted(map(sha256_of, files))))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _remote_options(build: CachedBuild, settings: Settings) -> Iterator[str]:
    cache, executor = settings.remote_cache, settings.remote_executor
    _check_remote_settings(settings)
    if cache:
        yield f"--remote_cache={cache}"
    if settings.remote_cache_read_only:
        yield "--remote_upload_local_results=false"
    if executor:
        yield f"--remote_executor={executor}"
        yield "--remote_local_fallback"
        if build.bazelrc_runs_locally:
            yield "--spawn_strategy=remote,local"
    if cache or executor:
        # An executor's calls last as long as its actions.
        if not executor:
            is_http = str(cache).lower().startswith("http")
            yield f"--remote_timeout={_HTTP_SECONDS if is_http else _GRPC_SECONDS}"
        yield "--remote_retries=1"
    yield from (f"--remote_header={header}" for header in dict.fromkeys(settings.remote_header))
    if settings.credential_helper:
        yield f"--credential_helper={settings.credential_helper}"


def address_of(url: str) -> tuple[str, str, int]:
    """Returns a URL's scheme, host or socket, and port as Bazel reads them. Raises ValueError."""
    if url.startswith("unix:"):
        return "unix", "/" + url.removeprefix("unix:").lstrip("/"), 0
    parts = urlsplit(url if "://" in url else f"grpcs://{url}")
    if not parts.hostname or re.search(r"\s", url):
        raise ValueError("no host")
    return parts.scheme, parts.hostname, parts.port or (80 if parts.scheme == "http" else 443)


def _check_remote_settings(settings: Settings) -> None:
    """Refuses bad remote settings without repeating their values, which may hold passwords."""
    cache = _checked_scheme("remote_cache", settings.remote_cache, ("http", "https", *_GRPC))
    executor = _checked_scheme("remote_executor", settings.remote_executor, _GRPC)
    if executor and cache and cache not in _GRPC:
        raise RefusedError(
            "Bazel cannot use an HTTP cache together with a remote executor.",
            "Leave out --remote_cache: an executor has a cache of its own.",
        )
    if not all(map(_HEADER.fullmatch, settings.remote_header)):
        raise RefusedError(
            "A --remote_header is not of the form NAME=VALUE, in ASCII.",
            "Write it as in --remote_header='authorization=Bearer TOKEN'.",
        )


def _checked_scheme(flag: str, url: str | None, allowed: tuple[str, ...]) -> str | None:
    if not url:
        return None
    try:
        scheme = address_of(url)[0]
    except ValueError:
        scheme = None
    if scheme not in allowed:
        raise RefusedError(
            f"--{flag} is not a URL that Bazel can use.",
            f"Write it as {allowed[0]}://HOST:PORT. The schemes are {', '.join(allowed)}.",
        )
    if scheme in _GRPC and "@" in url:
        raise RefusedError(
            f"--{flag} holds a user name, and gRPC takes none in a URL.",
            "Pass credentials with --remote_header or --credential_helper.",
        )
    return scheme
