"""Checks that the dynamic loader will accept each binary and find the libraries that it needs."""

import collections
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from packaging.utils import canonicalize_name

from jaxlib_builder.binaries.elf import Elf
from jaxlib_builder.binaries.manylinux import outside_libraries, vendor_libraries
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect
from jaxlib_builder.verify.matching import fit_together
from jaxlib_builder.wheels.layout import installed_path

_ORIGIN = re.compile(r"\$(?:ORIGIN|\{ORIGIN\})(?=/|$)")


def check_executable_stack(wheel: WheelFacts) -> Iterator[Defect]:
    for member, binary in wheel.binaries.items():
        if binary.elf.executable_stack:
            yield Defect(
                "executable-stack",
                member,
                "asks for an executable stack, which glibc 2.41 and SELinux refuse",
                "Link it with -Wl,-z,noexecstack.",
            )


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
            missing.update(_unfound_libraries(root, layout, reached))
    absent: set[str] = {canonicalize_name(requirement.name) for requirement in wheel.requirements}
    absent -= {other.distribution for other in others}
    for path, library in sorted(missing):
        if path in own:
            yield _unfound_library_defect(wheel.installed[path], library, own[path], layout, absent)


def _unfound_libraries(
    root: str, layout: Mapping[str, Elf | None], reached: set[str]
) -> Iterator[tuple[str, str]]:
    """Follows needs from `root` as the loader does, and yields each (binary, missing library)."""
    loaded: set[str] = set()
    queue: collections.deque[tuple[str, list[str]]] = collections.deque([(root, [])])
    while queue:
        path, inherited = queue.popleft()
        reached.add(path)
        if not (elf := layout[path]):
            continue
        loaded.add(elf.soname)
        rpath = _origin_folders(path, elf.rpath) + inherited
        folders = _origin_folders(path, elf.runpath) if elf.runpath else rpath
        from_vendors = vendor_libraries(elf.needed)
        for library in outside_libraries(elf):
            if library in loaded:
                continue
            places = [posixpath.join(folder, library) for folder in folders]
            if "/" in library:
                places = _origin_folders(path, [library])
            if found := next((place for place in places if place in layout), None):
                loaded.add(library)
                queue.append((found, rpath))
            elif library not in from_vendors:
                yield path, library


def _origin_folders(path: str, search_path: Sequence[str]) -> list[str]:
    """Resolves a search path's $ORIGIN entries, the only ones that can lead into a wheel."""
    origin = posixpath.dirname(path) or "."
    found = (
        posixpath.normpath(origin + entry[start.end() :])
        for entry in search_path
        if (start := _ORIGIN.match(entry))
    )
    return list(dict.fromkeys("" if folder == "." else folder for folder in found))


def _unfound_library_defect(
    member: str, library: str, elf: Elf, layout: Mapping[str, object], absent: set[str]
) -> Defect:
    path = installed_path(member)
    if copies := [place for place in layout if posixpath.basename(place) == library]:
        step = posixpath.relpath(f"/{posixpath.dirname(copies[0])}", f"/{posixpath.dirname(path)}")
        entry = "$ORIGIN" if step == "." else f"$ORIGIN/{step}"
        message = f"needs {library}, which is at {copies[0]}, where its RUNPATH does not reach"
        return Defect("needed-library", member, message, f"Add {entry} to its RUNPATH.")
    for folder in _origin_folders(path, elf.runpath or elf.rpath):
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


CHECKS = Checks(
    order=60,
    ids=("executable-stack", "needed-library"),
    of_wheel=(check_executable_stack,),
    of_set=(check_needed_libraries,),
)
