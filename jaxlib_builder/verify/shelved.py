"""Keeps a large wheel's list of members compressed while the other wheels of a set are read."""

import functools
import pickle
from collections.abc import ItemsView, Iterator, KeysView, Mapping
from typing import Any, TypeVar

from zlib_ng import zlib_ng

V = TypeVar("V")


class Shelved(Mapping[str, V]):
    """A copy of a mapping that is unpacked on use. Only the two last used stay unpacked."""

    def __init__(self, mapping: Mapping[str, V]) -> None:
        self._packed, self._length = zlib_ng.compress(pickle.dumps(mapping), 2), len(mapping)

    @property
    def _mapping(self) -> Mapping[str, V]:
        return _unpack(self._packed)

    def __getitem__(self, key: str) -> V:
        return self._mapping[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._mapping)

    def __len__(self) -> int:
        return self._length

    def keys(self) -> KeysView[str]:
        return self._mapping.keys()

    def items(self) -> ItemsView[str, V]:
        return self._mapping.items()


@functools.lru_cache(maxsize=2)  # The checks of a set compare two wheels at a time.
def _unpack(packed: bytes) -> Mapping[str, Any]:
    mapping: Mapping[str, Any] = pickle.loads(zlib_ng.decompress(packed))
    return mapping
