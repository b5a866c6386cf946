"""Checks that the loader will find each symbol, and each symbol version, that a binary requires."""

import collections
import re
from collections.abc import Iterator, Sequence

from jaxlib_builder.binaries.manylinux import (
    LinuxPlatform,
    is_system_library,
    vendor_libraries,
    vendor_of,
)
from jaxlib_builder.binaries.system_symbols import (
    CXX_RUNTIME,
    first_glibc_with,
    is_retired,
    is_supplied,
    known_pythons,
    system_libraries_with,
)
from jaxlib_builder.verify.checks import Checks
from jaxlib_builder.verify.facts import Binary, Reference, WheelFacts
from jaxlib_builder.verify.findings import Defect, Severity
from jaxlib_builder.verify.installation import Installation, Load

_NAMES_SHOWN = 3
_C_API = re.compile(r"_?Py[A-Z_]")
_SANITIZER = re.compile(r"__(?:[altm]san|ubsan|hwasan|sanitizer)_")
# The namespaces of XLA and its dependencies. No GPU vendor's library exports these.
_XLA_SYMBOL = re.compile(
    r"_Z(?:T[VISHW]|GV)?Z?N[KVRO]*"
    r"(?:4absl|6google|4llvm|4mlir|3xla|3tsl|3jax|15stream_executor|8nanobind|8pybind11|4grpc)|Absl"
)
# A word that each of a vendor's symbols has. Intel's have none in common.
_VENDOR_WORDS = {
    "NVIDIA": re.compile(r"cu|nv|nccl|npp|optix|dx", re.I),
    "AMD": re.compile(r"hip|roc|hsa|amd|mi(?:open|graphx)|[nr]ccl|smi|tensile", re.I),
}
_SYSTEM_FAMILIES = ("GLIBC_", "GLIBCXX_", "CXXABI_", "GCC_", "ZLIB_", "LIBATOMIC_")
_WITH_KNOWN_FAMILIES = ("libc.so.6", "libm.so.6", "libgcc_s.so.1", "libz.so.1", CXX_RUNTIME)


def check_symbols(wheel: WheelFacts, others: Sequence[WheelFacts]) -> Iterator[Defect]:
    if not (linux := wheel.linux):
        return
    site = Installation(wheel, others)
    groups = _references_by_definers(site)
    defects: set[Defect] = set()
    undefined: dict[tuple[str, Severity], set[str]] = collections.defaultdict(set)
    for load in site.loads():
        paths = set(load.paths)
        for path in paths & site.own.keys():
            member, binary = site.own[path], site.binaries[path]
            lacking = dict(_lacking_versions(site, load, binary)) if linux.libc != "musl" else {}
            defects.update(_version_defect(member, *each) for each in lacking.items())
            unmet = (group for group in groups[path].items() if paths.isdisjoint(group[0]))
            for definers, reference in ((key, each) for key, group in unmet for each in group):
                severity = _severity(site, load, binary, reference, linux)
                if severity and reference.library not in lacking:
                    # Python code can load the other binary first, with RTLD_GLOBAL.
                    severity = "warning" if definers and not reference.version else severity
                    undefined[member, severity].add(_shown(reference))
    defects.update(_undefined_defect(*key, sorted(names)) for key, names in undefined.items())
    yield from sorted(defects)


def _references_by_definers(
    site: Installation,
) -> dict[str, dict[tuple[str, ...], list[Reference]]]:
    """Groups each own binary's references by the paths that define them, so as to judge few."""
    references = (each for path in site.own for each in site.binaries[path].references)
    wanted = {key for reference in references for key in reference.keys}
    definers: dict[int, list[str]] = collections.defaultdict(list)
    for path, binary in site.binaries.items():
        for key in wanted.intersection(binary.exports.keys or ()):
            definers[key].append(path)
    groups: dict[str, dict[tuple[str, ...], list[Reference]]] = {path: {} for path in site.own}
    for path, group in groups.items():
        for reference in site.binaries[path].references:
            plain, versioned = (definers.get(key, []) for key in reference.keys)
            group.setdefault((*plain, *versioned), []).append(reference)
    return groups


def _lacking_versions(
    site: Installation, load: Load, binary: Binary
) -> Iterator[tuple[str, tuple[str, Severity]]]:
    """Yields each needed library that lacks a version, with that version and how sure it is."""
    unfound = {library for _, library in load.unfound}
    for version, library, _ in binary.required_versions:
        if found := site.binaries.get(load.found.get(library, "")):
            if found.exports.keys is not None and version not in found.exports.versions:
                # The loader only complains of a library that has no versions at all.
                yield library, (version, "error" if found.exports.versions else "warning")
        elif is_system_library(library, binary.elf.machine):
            if library in _WITH_KNOWN_FAMILIES and not version.startswith(_SYSTEM_FAMILIES):
                yield library, (version, "error")
        elif library not in unfound and library not in load.found:
            yield library, (version, "warning" if unfound else "error")


def _severity(
    site: Installation, load: Load, binary: Binary, reference: Reference, linux: LinuxPlatform
) -> Severity | None:
    """Judges a symbol that no loaded binary of the set defines. None means that it is no fault."""
    name, unfound = reference.name, tuple(library for _, library in load.unfound)
    binaries = (site.binaries.get(path) for path in load.paths)
    if reference.library in unfound or any(not b or b.exports.keys is None for b in binaries):
        return None
    if reference.version:
        return None if linux.libc == "musl" else "error"
    if is_supplied(name, linux, load.from_system):
        # The linker gives a version to all that it finds in libstdc++.
        is_cxx = name.startswith("_Z") and CXX_RUNTIME in binary.elf.symbol_versions
        return "warning" if is_cxx and not unfound else None
    if _SANITIZER.match(name):  # A build record shows that the runtime is meant to be preloaded.
        return None if site.wheel.build_record else "warning"
    if unfound:
        return _severity_beside(unfound, name)
    if _C_API.match(name):
        if not all(tag.abi in known_pythons() for tag in site.wheel.tags):
            return None  # c_api.py judges the tags for many Pythons.
        return "warning" if name.startswith("_") else "error"  # Patch releases add private ones.
    return "error"


def _severity_beside(unseen: tuple[str, ...], name: str) -> Severity | None:
    """Judges a symbol of a binary that also needs libraries from outside the set."""
    if vendor_libraries(unseen) != set(unseen):
        return None
    if _XLA_SYMBOL.match(name):
        return "error"
    words = [_VENDOR_WORDS.get(vendor_of(library)) for library in unseen]
    may_be_theirs = any(not each or each.search(name) for each in words)
    return None if may_be_theirs or system_libraries_with(name) or _C_API.match(name) else "warning"


def _shown(reference: Reference) -> str:
    return f"{reference.name}@{reference.version}" if reference.version else reference.name


def _version_defect(member: str, library: str, lack: tuple[str, Severity]) -> Defect:
    version, severity = lack
    message = f"needs version {version} of {library}, and no library that it loads has that"
    advice = f"Link it against the {library} that it is installed with."
    return Defect("undefined-symbol", member, message, advice, severity)


def _undefined_defect(member: str, severity: Severity, names: list[str]) -> Defect:
    listed = ", ".join(name[:200] for name in names[:_NAMES_SHOWN])
    if len(names) > _NAMES_SHOWN:
        listed += f" and {len(names) - _NAMES_SHOWN:,} more"
    verb = "defines" if severity == "error" else "is known to define"
    advice = "Link the library or object that defines it; -Wl,-z,defs lists all such symbols."
    if is_retired(names[0]):
        advice = "Newer glibcs hide it. Compile and link against one glibc, and link with -lm."
    elif glibc := first_glibc_with(names[0]):
        since = ".".join(map(str, glibc))
        advice = f"It is in glibc from {since}. Compile every object against the tag's C library."
    elif libraries := system_libraries_with(names[0]):
        advice = f"Link it against a {libraries[0]} that has it."
    message = f"uses {listed}, which nothing that it loads {verb}"
    return Defect("undefined-symbol", member, message, advice, severity)


CHECKS = Checks(order=65, ids=("undefined-symbol",), of_set=(check_symbols,))
