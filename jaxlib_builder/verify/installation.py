"""Follows each binary's needed libraries through installed wheels, as the dynamic loader does."""

import collections
import functools
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from jaxlib_builder.binaries.manylinux import is_system_library
from jaxlib_builder.verify.facts import Binary, WheelFacts
from jaxlib_builder.verify.matching import are_for_different_gpus, fit_together
from jaxlib_builder.wheels.layout import installed_path

_ORIGIN = re.compile(r"\$(?:ORIGIN|\{ORIGIN\})(?=/|$)")


@dataclass
class Load:
    """What opening one binary brings into a process. Paths are those of site-packages."""

    paths: list[str]
    # The path that each needed name led to.
    found: dict[str, str] = field(default_factory=dict)
    from_system: set[str] = field(default_factory=set)
    # Each is a binary's path, and a library that it needs and that no search path reaches.
    unfound: list[tuple[str, str]] = field(default_factory=list)


def installed_beside(wheel: WheelFacts, others: Sequence[WheelFacts]) -> list[WheelFacts]:
    return [o for o in others if fit_together(wheel, o) and not are_for_different_gpus((wheel, o))]


class Installation:
    """The libraries of one wheel and of those that can be installed beside it, by their paths."""

    def __init__(self, wheel: WheelFacts, others: Sequence[WheelFacts]) -> None:
        self.wheel, self.beside = wheel, installed_beside(wheel, others)
        self.holders: dict[str, WheelFacts] = {}
        self.binaries: dict[str, Binary] = {}
        for each in (*self.beside, wheel):
            binaries = {installed_path(member): b for member, b in each.binaries.items()}
            # A file that is named like a library but is unreadable is reported elsewhere.
            named = (installed_path(member) for member in each.members if ".so" in member)
            self.holders |= dict.fromkeys((*named, *binaries), each)
            self.binaries |= binaries
        self.own = {installed_path(member): member for member in wheel.binaries}

    def loads(self) -> Iterator[Load]:
        """Opens the wheel's binaries. One that another needs is judged as that one loads it."""
        needed = {name for path in self.own for name in self.binaries[path].elf.needed}
        reached: set[str] = set()
        for root in sorted(self.own, key=lambda path: posixpath.basename(path) in needed):
            if root not in reached:
                load = self.open(root)
                reached.update(load.paths)
                yield load

    def open(self, root: str) -> Load:
        load = Load([root])
        is_musl = bool(self.wheel.linux and self.wheel.linux.libc == "musl")
        queue: collections.deque[tuple[str, tuple[str, ...]]] = collections.deque([(root, ())])
        while queue:
            path, inherited = queue.popleft()
            if path not in self.binaries:
                continue
            elf = self.binaries[path].elf
            load.found.setdefault(elf.soname, path)
            own = origin_folders(path, elf.runpath or elf.rpath)
            # glibc hands down an RPATH but no RUNPATH, and musl both.
            is_private = bool(elf.runpath) and not is_musl
            folders = own if is_private else own + inherited
            for library in elf.needed:
                if library in load.found or library in load.from_system:
                    continue
                if place := self._search(path, library, folders):
                    load.found[library] = place
                    load.paths.append(place)
                    queue.append((place, inherited if is_private else folders))
                elif is_system_library(library, elf.machine):
                    load.from_system.add(library)
                else:
                    load.unfound.append((path, library))
        return load

    def _search(self, path: str, library: str, folders: tuple[str, ...]) -> str | None:
        places = (posixpath.join(folder, library) for folder in folders)
        candidates = origin_folders(path, (library,)) if "/" in library else places
        return next((place for place in candidates if place in self.holders), None)


@functools.lru_cache
def origin_folders(path: str, search_path: tuple[str, ...]) -> tuple[str, ...]:
    """Resolves a search path's $ORIGIN entries, the only ones that can lead into a wheel."""
    origin = posixpath.dirname(path) or "."
    found = (
        posixpath.normpath(origin + entry[start.end() :])
        for entry in search_path
        if (start := _ORIGIN.match(entry))
    )
    return tuple(dict.fromkeys("" if folder == "." else folder for folder in found))
