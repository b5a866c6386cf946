"""Checks that the dynamic loader will find the libraries that each binary needs."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from jaxlib_builder.binaries.elf import Elf
from jaxlib_builder.binaries.manylinux import outside_libraries, vendor_libraries
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import WheelFacts
from jaxlib_builder.verify.findings import Defect, Severity
from jaxlib_builder.verify.installation import Installation, origin_folders
from jaxlib_builder.verify.matching import depends_on
from jaxlib_builder.wheels.layout import installed_path

# A process should have one pool of threads and one MPI, so wheels leave these out on purpose.
_LEFT_TO_THE_MACHINE = re.compile(r"lib(?:gomp|tbb|tbbmalloc|mpi)\.so[.\d]*")
_FIRST_WORD = re.compile(r"lib([A-Za-z\d]{3,})")


def check_needed_libraries(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    site = Installation(wheel, others)
    present = {other.distribution for other in others}
    absent = [each for each in wheel.requirements if canonicalize_name(each.name) not in present]
    missing = {each for load in site.loads() for each in load.unfound if each[0] in site.own}
    copies = {posixpath.basename(place): place for place in site.holders} if missing else {}
    for path, library in sorted(missing):
        elf = site.binaries[path].elf
        if copy := copies.get(library):
            yield _unreached(site, path, copy)
        elif library not in vendor_libraries(elf.needed):
            yield _absent(site.own[path], library, _likely_supplier(path, elf, absent))
    yield from _needs_of_linker_scripts(site)


def _needs_of_linker_scripts(site: Installation) -> Iterator[Defect]:
    """Yields a defect for each needed library that is a script, which only a linker can read."""
    wheels = (site.wheel, *site.beside)
    scripts = {installed_path(member) for each in wheels for member in each.linker_scripts}
    for path, member in site.own.items() if scripts else ():
        found = site.open(path).found
        for library in site.binaries[path].elf.needed:
            if found.get(library) in scripts:
                message = f"needs {library}, but {found[library]} is a linker script"
                yield Defect("needed-library", member, message, "Ship the library under that name.")


def _unreached(site: Installation, path: str, copy: str) -> Defect:
    folder, library = posixpath.split(copy)
    step = posixpath.relpath(f"/{folder}", f"/{posixpath.dirname(path)}")
    entry = "$ORIGIN" if step == "." else f"$ORIGIN/{step}"
    message = f"needs {library}, which is at {copy}, where its RUNPATH does not reach"
    may_load = _is_loaded_first(site, copy) or _may_use_another_copy(site, path, copy)
    severity: Severity = "warning" if may_load else "error"
    advice = f"Add {entry} to its RUNPATH."
    return Defect("needed-library", site.own[path], message, advice, severity)


def _is_loaded_first(site: Installation, library: str) -> bool:
    """Says whether importing a required wheel, such as torch, loads the library."""
    required = (each for each in site.beside if depends_on(site.wheel, each))
    modules = (member for each in required for member in each.native_modules().values())
    return any(library in site.open(installed_path(member)).paths for member in modules)


def _may_use_another_copy(site: Installation, path: str, copy: str) -> bool:
    """Says whether a binary looks for a vendor's library somewhere else than in this set."""
    elf = site.binaries[path].elf
    if posixpath.basename(copy) not in vendor_libraries(elf.needed):
        return False
    search_path = elf.runpath or elf.rpath
    searched = {folder.partition("/")[0] for folder in origin_folders(path, search_path)}
    if copy.partition("/")[0] in searched:
        return False
    present = {place.partition("/")[0] for place in site.holders} | {""}
    has_absolute_entry = any(entry.startswith("/") for entry in search_path)
    return not search_path or has_absolute_entry or bool(searched - present)


def _likely_supplier(path: str, elf: Elf, absent: Sequence[Requirement]) -> str | None:
    """Returns a required distribution that the binary's search path or its libraries name."""
    tops = (each.partition("/")[0] for each in origin_folders(path, elf.runpath or elf.rpath))
    searched = {canonicalize_name(top.removesuffix(".libs")) for top in tops}
    libraries = set(outside_libraries(elf)) - vendor_libraries(elf.needed)
    stems = tuple(found[1].lower() for each in libraries if (found := _FIRST_WORD.match(each)))
    for requirement in absent:
        name = canonicalize_name(requirement.name)
        words = [word.removeprefix("lib") for word in name.split("-")]
        is_optional = "extra" in str(requirement.marker)
        if name in searched or (not is_optional and any(w.startswith(stems) for w in words)):
            return name
    return None


def _absent(member: str, library: str, supplier: str | None) -> Defect:
    if supplier:
        message = f"needs {library}, which may come with {supplier}, which is not in this set"
        advice = f"Verify it together with the {supplier} wheel."
        return Defect("needed-library", member, message, advice, "warning")
    return Defect(
        "needed-library",
        member,
        f"needs {library}, which is not in the wheel, in any manylinux, or from a GPU vendor",
        "Link it statically, or put it in the wheel and reach it with an $ORIGIN RUNPATH.",
        "warning" if _LEFT_TO_THE_MACHINE.fullmatch(library) else "error",
    )


CHECKS = Checks(order=60, ids=("needed-library",), of_set=(check_needed_libraries,))
