"""Keeps the credentials in a build's options out of everything but the private rc file.

Bazel repeats its options in its output, its build events and its server's logs.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from jaxlib_builder.bazel.options import OptionSet, last_value
from jaxlib_builder.bazel.startup import output_base
from jaxlib_builder.system.secrets import without_secrets

_HEADER = re.compile(r"--\w+_header=([^=]*=(.+))", re.DOTALL)
_USER_OF_URL = re.compile(r"://([^/\s:]*:?([^/\s]*)@)")
_EVENT_FILES = tuple(f"build_event_{form}_file" for form in ("json", "text", "binary"))
# A shorter secret is hidden only together with its name, since it could match innocent text.
_SHORTEST_ALONE = 8


class Credentials:
    def __init__(self, options: OptionSet, workspace: Path) -> None:
        self._options, self._workspace = options, workspace
        self._secrets = sorted(set(_secrets_in(options.shared)), key=len, reverse=True)

    def redact(self, line: str) -> str:
        """Hides the credentials in a line, even those from other rc files (--announce_rc)."""
        if "_header=" in line or "://" in line:
            line = "".join(map(without_secrets, re.split(r"(?= --)", line)))
        for secret in self._secrets:
            line = line.replace(secret, "<hidden>")
        return line

    @contextmanager
    def protect_logs(self, command: Sequence[str], *reports: Path) -> Iterator[None]:
        """Keeps other users from Bazel's logs while a command runs, and then cleans the logs."""
        if not self._secrets:
            yield
            return
        base = output_base((*self._options.startup, *command), self._workspace, os.environ)
        named = filter(None, (last_value(self._options.build, name) for name in _EVENT_FILES))
        event_files = [self._workspace / name for name in named]
        with suppress(OSError):
            base.mkdir(parents=True, exist_ok=True)
            base.chmod(0o700)
            for path in event_files:
                path.touch(0o600)
        try:
            yield
        finally:
            logs = (*base.glob("java.log*"), *base.glob("command*.log"))
            for path in {*logs, *event_files, *reports}:
                with suppress(OSError):
                    if path.is_file():
                        self._erase_from(path)

    def _erase_from(self, path: Path) -> None:
        """Overwrites each secret in place, since Bazel's server may still append to the file."""
        path.chmod(0o600)
        forms = (form for secret in self._secrets for form in _spellings(secret))
        pattern = re.compile(b"|".join(re.escape(os.fsencode(form)) for form in forms))
        with path.open("rb") as lines, path.open("r+b") as file:
            offset = 0
            for line in lines:
                for match in pattern.finditer(line):
                    os.pwrite(file.fileno(), b"*" * len(match[0]), offset + match.start())
                offset += len(line)


def _secrets_in(options: Iterable[str]) -> Iterator[str]:
    for option in options:
        if found := _HEADER.fullmatch(option) or _USER_OF_URL.search(option):
            yield found[1]
            alone = (found[2], found[2].rpartition(" ")[2])
            yield from (value for value in alone if len(value) >= _SHORTEST_ALONE)


def _spellings(secret: str) -> tuple[str, ...]:
    """Returns a secret as Bazel's JSON writer escapes it, and as it is."""
    quoted = json.dumps(secret, ensure_ascii=False)[1:-1]
    return re.sub("[<>&=']", lambda match: f"\\u{ord(match[0]):04x}", quoted), quoted, secret
