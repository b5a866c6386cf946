"""RECORD, a wheel's list of its members with their hashes and sizes."""

import base64
import csv
import hashlib
import io
from collections.abc import Mapping
from typing import NamedTuple, Self


class Entry(NamedTuple):
    """Both fields are empty for RECORD itself."""

    hash: str = ""
    size: str = ""

    @classmethod
    def of(cls, content: bytes) -> Self:
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        return cls(f"sha256={digest.decode()}", str(len(content)))


def format_record(entries: Mapping[str, Entry]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows((name, *e) for name, e in entries.items())
    return text.getvalue().encode()


def parse_record(content: bytes) -> dict[str, Entry]:
    """Raises ValueError for a malformed file."""
    try:
        rows = filter(None, csv.reader(io.StringIO(content.decode(), newline="")))
        return {name: Entry(digest, size) for name, digest, size in rows}
    except csv.Error as error:
        raise ValueError(str(error)) from error
