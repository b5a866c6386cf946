"""The loader will find each needed library: in the wheels, the system or a GPU toolkit."""

import collections
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from packaging.utils import canonicalize_name

from jaxlib_builder.binaries.elf import Elf
from jaxlib_builder.binaries.manylinux import outside_libraries
from jaxlib_builder.binaries.vendor import vendor_libraries
from jaxlib_builder.verify.check import Defect
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.matching import fit_together
from jaxlib_builder.wheels.layout import installed_path

_ORIGIN = re.compile(r"\$(?:ORIGIN|\{ORIGIN\})(?=/|$)")


def check_needed_libraries(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    beside = [other for other in others if fit_together(wheel, other)]
    layout = {
        path: each.binaries[member].elf if member in each.binaries else None
        for each in (*beside, wheel)
        for path, member in each.installed.items()
        if member in each.binaries or ".so" in path
    }
    own = {installed_path(member): binary.elf for member, binary in wheel.binaries.items()}
    needed = {name for elf in own.values() for name in elf.needed}
    # A library that another loads is judged as it is loaded, with that one's search path.
    roots_first = sorted(own, key=lambda path: posixpath.basename(path) in needed)
    reached: set[str] = set()
    missing: set[tuple[str, str]] = set()
    for root in roots_first:
        if root not in reached:
            missing.update(_load(root, layout, reached))
    absent: set[str] = {canonicalize_name(requirement.name) for requirement in wheel.requirements}
    absent -= {other.distribution for other in others}
    for path, library in sorted(missing):
        if path in own:
            yield _explain(wheel.installed[path], library, own[path], layout, absent)


def _load(
    root: str, layout: Mapping[str, Elf | None], reached: set[str]
) -> Iterator[tuple[str, str]]:
    """Walks breadth first, as the loader does, and yields who needs what cannot be found."""
    loaded: set[str] = set()
    queue: collections.deque[tuple[str, list[str]]] = collections.deque([(root, [])])
    while queue:
        path, inherited = queue.popleft()
        reached.add(path)
        if not (elf := layout[path]):
            continue
        loaded.add(elf.soname)
        rpath = _folders(path, elf.rpath) + inherited
        folders = _folders(path, elf.runpath) if elf.runpath else rpath
        from_vendors = vendor_libraries(elf.needed)
        for library in outside_libraries(elf):
            if library in loaded:
                continue
            places = [posixpath.join(folder, library) for folder in folders]
            if "/" in library:
                places = _folders(path, [library])
            if found := next((place for place in places if place in layout), None):
                loaded.add(library)
                queue.append((found, rpath))
            elif library not in from_vendors:
                yield path, library


def _folders(path: str, search_path: Sequence[str]) -> list[str]:
    """Only entries that start at the binary can lead into a wheel."""
    origin = posixpath.dirname(path) or "."
    found = (
        posixpath.normpath(origin + entry[start.end() :])
        for entry in search_path
        if (start := _ORIGIN.match(entry))
    )
    return list(dict.fromkeys("" if folder == "." else folder for folder in found))


def _explain(
    member: str, library: str, elf: Elf, layout: Mapping[str, object], absent: set[str]
) -> Defect:
    path = installed_path(member)
    if copies := [place for place in layout if posixpath.basename(place) == library]:
        step = posixpath.relpath(f"/{posixpath.dirname(copies[0])}", f"/{posixpath.dirname(path)}")
        entry = "$ORIGIN" if step == "." else f"$ORIGIN/{step}"
        message = f"needs {library}, which is at {copies[0]}, where its RUNPATH does not reach"
        return Defect("needed-library", member, message, f"Add {entry} to its RUNPATH.")
    for folder in _folders(path, elf.runpath or elf.rpath):
        if (owner := canonicalize_name(folder.partition("/")[0])) in absent:
            message = f"needs {library}, and looks for it in {owner}, which is not in this set"
            advice = f"Verify it together with the {owner} wheel."
            return Defect("needed-library", member, message, advice, "warning")
    return Defect(
        "needed-library",
        member,
        f"needs {library}, which is not in the wheel, in any manylinux, or from a GPU vendor",
        "Link it statically, or put it in the wheel and reach it with an $ORIGIN RUNPATH.",
    )
