"""RECORD, a wheel's list of its members with their hashes and sizes."""

import base64
import csv
import hashlib
import io
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol, Self


class Hash(Protocol):
    @property
    def name(self) -> str: ...

    def digest(self) -> bytes: ...


class Entry(NamedTuple):
    """A member's hash and size in RECORD. Both are empty for RECORD itself."""

    hash: str = ""
    size: str = ""

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls.of_hash(hashlib.sha256(content), len(content))

    @classmethod
    def of_hash(cls, hashed: Hash, size: int) -> Self:
        digest = base64.urlsafe_b64encode(hashed.digest()).rstrip(b"=")
        return cls(f"{hashed.name}={digest.decode()}", str(size))


def format_record(entries: Mapping[str, Entry]) -> bytes:
    # Not StringIO, which spends four bytes on each character.
    text = io.TextIOWrapper(content := io.BytesIO(), "utf-8", newline="", write_through=True)
    csv.writer(text, lineterminator="\n").writerows((name, *e) for name, e in entries.items())
    return content.getvalue()


def parse_record(content: bytes) -> dict[str, Entry]:
    """Returns RECORD's entries by member. Raises ValueError if it is malformed."""
    entries: dict[str, Entry] = {}
    for name, entry in record_entries(content, entries):
        entries[name] = entry
    return entries


def record_entries(content: bytes, earlier: Mapping[str, Entry]) -> Iterator[tuple[str, Entry]]:
    """Yields RECORD's rows. Raises ValueError for one that contradicts those kept in `earlier`."""
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    try:
        for row in filter(None, csv.reader(text)):
            if len(row) != 3:
                raise ValueError(f"the row for {row[0]} has {len(row)} fields, not 3")
            entry = Entry(*row[1:])
            if earlier.get(row[0], entry) != entry:
                raise ValueError(f"it has two different rows for {row[0]}")
            yield row[0], entry
    except csv.Error as error:
        raise ValueError(str(error)) from error
