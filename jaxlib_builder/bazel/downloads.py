"""Finds the file name, URLs and checksum of each download that Bazel could not make.

Bazel's errors give no checksum, and with downloads off no URL either. Both are in its log of what
repository rules and module extensions did, so the errors only say which entries of that log failed.
"""

import base64
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from jaxlib_builder.system.secrets import without_secrets

LOG_OPTION = "experimental_workspace_rules_log_file"

# Field numbers in Bazel's workspace_log.proto.
_CONTEXT, _DOWNLOAD, _DOWNLOAD_AND_EXTRACT = 2, 4, 5
_URLS, _OUTPUT, _SHA256, _ARCHIVE_TYPE = 1, 2, 3, 4
_INTEGRITY = {_DOWNLOAD: 5, _DOWNLOAD_AND_EXTRACT: 6}

_DISABLED = re.compile(r"Error in (\w+): .*Failed to download (.+): download is disabled")
_FAILED = re.compile(r"Error in \w+: .*Error downloading \[(.+?)\] to (.+)")


@dataclass(frozen=True)
class Download:
    """A file that `needed_by` asked for. `checksum` is an algorithm and a hex digest, or empty."""

    needed_by: str
    urls: tuple[str, ...]
    checksum: str
    saved_as: str

    @property
    def file_name(self) -> str:
        """The name that --distdir looks for: the end of the first URL's path, not decoded."""
        path = re.sub(r"^\w+://[^/?#]*|[?#].*", "", self.urls[0])
        return PurePosixPath(path).name or self.saved_as


def failed_downloads(errors: str, log: Path) -> list[Download]:
    """Returns the downloads in the repository rules' `log` that Bazel's `errors` complain of."""
    asked, failed = _read_log(log), []
    for function, needed_by in _DISABLED.findall(errors):
        its_own = [each for each in asked if each.needed_by == needed_by]
        # A rule stops at a failed download, unless it started several and then waited for them.
        failed += its_own if function == "wait" else its_own[-1:]
    for listed, destination in _FAILED.findall(errors):
        # These are the URLs after any downloader config has rewritten them.
        urls = tuple(listed.split(", "))
        its_own = [each for each in asked if _is_saved_in(destination, each)]
        same_urls = [each for each in its_own or asked if set(urls) & set(each.urls)]
        same_name = [each for each in its_own if f"/{each.file_name}: " in destination]
        failed += (replace(each, urls=urls) for each in (same_urls or same_name or its_own)[-1:])
    return list(dict.fromkeys(failed))


def _is_saved_in(destination: str, download: Download) -> bool:
    return f"/external/{download.needed_by.rpartition('@')[2]}/" in destination


def _read_log(log: Path) -> list[Download]:
    """Returns the log's downloads in order. A log that was cut short is read up to the cut."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.message import DecodeError
    from google.protobuf.proto import parse_length_prefixed

    downloads: list[Download] = []
    with suppress(OSError, DecodeError, ValueError):
        stream = io.BytesIO(log.read_bytes())
        while (event := parse_length_prefixed(Empty, stream)) is not None:
            downloads += _downloads_in(_fields(event.SerializeToString()))
    return downloads


def _downloads_in(event: dict[int, list[bytes]]) -> Iterator[Download]:
    for kind, integrity in _INTEGRITY.items():
        for fields in map(_fields, event[kind]):
            if kind == _DOWNLOAD:
                saved_as = PurePosixPath(_text(fields[_OUTPUT])).name
            else:
                saved_as = f"temp.{_text(fields[_ARCHIVE_TYPE])}"
            checksum = _checksum(_text(fields[_SHA256]), _text(fields[integrity]))
            if urls := tuple(without_secrets(_text([url])) for url in fields[_URLS]):
                yield Download(_text(event[_CONTEXT]), urls, checksum, saved_as)


def _checksum(sha256: str, integrity: str) -> str:
    """Returns either form of a checksum in hex, as `sha256sum` and its like print it."""
    if sha256:
        return f"sha256 {sha256}"
    algorithm, _, digest = integrity.partition("-")
    try:
        return f"{algorithm} {base64.b64decode(digest).hex()}" if digest else ""
    except ValueError:
        return ""


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """Returns the strings and nested messages of a protocol buffer, by field number."""
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    fields, found = defaultdict(list), UnknownFieldSet(Empty.FromString(message))
    for field in (found[index] for index in range(len(found))):
        if isinstance(field.data, bytes):
            fields[field.field_number].append(field.data)
    return fields


def _text(values: Sequence[bytes]) -> str:
    return b"".join(values).decode(errors="replace")
