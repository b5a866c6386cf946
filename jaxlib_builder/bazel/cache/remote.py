"""The options for a remote cache and a remote executor."""

import re
from collections.abc import Iterator
from urllib.parse import urlsplit

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.settings.model import Settings

_GRPC = ("grpc", "grpcs", "unix")
_HEADER = re.compile(r"[\w.-]+=[ -~]+", re.ASCII)
# Bazel's HTTP timeout is for silence, and its gRPC timeout for a whole call.
_HTTP_SECONDS, _GRPC_SECONDS = 10, 30


def remote_options(settings: Settings, *, is_jax: bool) -> Iterator[str]:
    cache, executor = settings.remote_cache, settings.remote_executor
    _refuse_faults(settings)
    if cache:
        yield f"--remote_cache={cache}"
    if settings.remote_cache_read_only:
        yield "--remote_upload_local_results=false"
    if executor:
        yield f"--remote_executor={executor}"
        yield "--remote_local_fallback"
        if is_jax:  # Its .bazelrc runs everything locally.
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
    """The scheme, the host or socket, and the port, as Bazel reads them. Raises ValueError."""
    if url.startswith("unix:"):
        return "unix", "/" + url.removeprefix("unix:").lstrip("/"), 0
    parts = urlsplit(url if "://" in url else f"grpcs://{url}")
    if not parts.hostname or re.search(r"\s", url):
        raise ValueError("no host")
    return parts.scheme, parts.hostname, parts.port or (80 if parts.scheme == "http" else 443)


def _refuse_faults(settings: Settings) -> None:
    """No message repeats a value, which could hold a password."""
    cache = _scheme("remote_cache", settings.remote_cache, ("http", "https", *_GRPC))
    executor = _scheme("remote_executor", settings.remote_executor, _GRPC)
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


def _scheme(flag: str, url: str | None, allowed: tuple[str, ...]) -> str | None:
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
