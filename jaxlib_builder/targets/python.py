"""The Python that a wheel is built for."""

import re
import sys
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from packaging.specifiers import SpecifierSet

_FREE_THREADED = "-ft"
# 3.13t, py313, python3.13-nogil and the like. A wheel's tags repeat the version: cp313-cp313t.
_SPELLING = re.compile(
    r"(?:cp|py|c?python-?)?3[._]?(?P<minor>[1-9][0-9]?)(?:-cp3(?P=minor))?"
    r"(?P<free_threaded>[-_+]?(?:t|ft|nogil|free-?threaded))?",
    re.IGNORECASE,
)


class Python(str):
    """A CPython by JAX's name for it, such as `3.12`, or `3.13-ft` for a free-threaded one."""

    __slots__ = ()

    @classmethod
    def of(cls, number: str, *, is_free_threaded: bool = False) -> Self:
        return cls(number + _FREE_THREADED * is_free_threaded)

    @classmethod
    def parse(cls, word: str) -> Self:
        """Reads any usual spelling. Another word is kept, for the workspace to refuse by name."""
        if found := _SPELLING.fullmatch(word):
            return cls.of(f"3.{found['minor']}", is_free_threaded=bool(found["free_threaded"]))
        return cls(word)

    @classmethod
    def running(cls) -> Self:
        number = f"{sys.version_info.major}.{sys.version_info.minor}"
        return cls.of(number, is_free_threaded="t" in getattr(sys, "abiflags", ""))

    @property
    def number(self) -> str:
        """The version alone, such as `3.13`."""
        return self.removesuffix(_FREE_THREADED)

    @property
    def is_free_threaded(self) -> bool:
        return self.endswith(_FREE_THREADED)

    def meets(self, requires_python: "SpecifierSet") -> bool:
        """Says whether a `Requires-Python` allows any patch release of this Python."""
        return any(f"{self.number}.{patch}" in requires_python for patch in range(30))
