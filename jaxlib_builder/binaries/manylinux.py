"""Which libraries a machine supplies, and so which platform tags a binary satisfies.

auditwheel's policies are read as data: importing auditwheel takes as long as verifying a plugin.
A GPU vendor's libraries do not count against a tag, as in JAX's own wheels.
"""

import functools
import importlib.util
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from jaxlib_builder.binaries.elf import Elf, is_dynamic_loader, numbers_in

_LEGACY = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
_LINUX = re.compile(
    rf"(?:({'|'.join(_LEGACY)})|(many|musl)linux_(\d+)_(\d+)|linux)_([a-z]\w*)", re.A
)
_MUSL_LIBC = re.compile(r"libc\.so|libc\.musl-\w+\.so\.1")


def _library(*names: str) -> re.Pattern[str]:
    # `auditwheel repair` adds a hash to the name of a library that it copies in.
    return re.compile(rf"lib(?:{'|'.join(names)})(?:-[0-9a-f]{{8}})*\.so(?:\.\w+)*")


NVIDIA_DRIVER = _library("cuda", "cudadebugger", "nvcuvid", "nvoptix", r"nvidia-[a-z-]+")
AMD_RUNTIME = _library("amdhip64", "hsa-runtime64", "hsakmt")
# Each vendor's toolkit, by the families of its names, so that a new member needs no entry.
_TOOLKITS = {
    "NVIDIA": _library(
        r"cu(?:dart|blas|solver|sparse|fft|rand|pti|file|tensor|dnn|dss|dla|statevec|densitymat)\w*",
        r"nv(?:rtc|Jit|fatbin|vm|Tools|shmem|infer|onnx|jpeg|tiff|comp|blas|perf|pl_)[\w-]*",
        r"nccl\w*|npp[cis]\w*|mathdx",
    ),
    "AMD": _library(
        r"(?:hip(?!po)|roc(?!k)|hsa[_-]|amd[_-])[\w-]+|amdocl64|MIOpen\w*|migraphx\w*|rccl\w*"
    ),
    "Intel": _library(
        r"(?:mkl|onemath|ze|ur|pti)_\w+|sycl[\w-]*|ccl|dnnl|umf|tcm|xptifw|imf|svml|intlc|irc|irng"
    ),
}
_DRIVERS = {"NVIDIA": NVIDIA_DRIVER, "AMD": AMD_RUNTIME, "Intel": _library("OpenCL")}
# A toolkit brings these others along, or needs them itself, so a machine that has it has them.
_COMPANIONS = {
    "AMD": _library("numa", "elf", "drm", "drm_amdgpu"),
    "Intel": _library("hwloc", r"mpi(?:cxx|fort)?", r"tbb\w*", "iomp5", "fabric"),
}
_PRIVATE_NAME = re.compile(r".+[-.][0-9a-f]{8}\.so")
_NEWEST_MUSL = (1, 2)


class LinuxPlatform(NamedTuple):
    """A Linux platform tag. `libc` is `many`, `musl`, or empty for a plain `linux` tag."""

    libc: str
    version: tuple[int, ...]
    machine: str

    @staticmethod
    def parse(tag: str) -> "LinuxPlatform | None":
        if not (match := _LINUX.fullmatch(tag)):
            return None
        legacy, libc, major, minor, machine = match.groups()
        if legacy:
            return LinuxPlatform("many", _LEGACY[legacy], machine)
        return LinuxPlatform(libc or "", (int(major), int(minor)) if libc else (), machine)

    def implies(self, other: "LinuxPlatform") -> bool:
        """Says whether a binary that satisfies this tag also satisfies the other."""
        is_newer = other.libc == self.libc and other.version >= self.version
        return other.machine == self.machine and (is_newer or not other.libc)


class _Policy(NamedTuple):
    names: tuple[str, ...]
    glibc: tuple[int, ...]
    libraries: frozenset[str]
    versions: dict[str, list[str]]
    forbidden_symbols: dict[str, list[str]]


def unmet_needs(
    binary: Elf,
    platform: LinuxPlatform,
    bundled: Collection[str] = (),
    imports: Collection[str] = (),
) -> list[str]:
    """Returns the needed versions, libraries and symbols that the platform does not promise.

    `bundled` names the libraries that come with the binary.
    """
    excused = vendor_libraries(binary.needed).union(bundled)
    needed = [name for name in binary.needed if name not in excused and not is_dynamic_loader(name)]
    if not platform.libc:
        return []
    if platform.libc == "musl":
        return [name for name in needed if name != "libz.so.1" and not _MUSL_LIBC.fullmatch(name)]
    policies = [
        policy for policy in _policies(platform.machine) if policy.glibc <= platform.version
    ]
    if not policies:
        return [f"a newer glibc than {'.'.join(map(str, platform.version))}"]
    policy = policies[-1]
    versions = {version for name in needed for version in binary.symbol_versions.get(name, ())}
    for loader in filter(is_dynamic_loader, binary.symbol_versions):
        versions |= binary.symbol_versions[loader] - {"GLIBC_PRIVATE"}
    return [
        *_newest_of_each_family([v for v in versions if not _promises(policy, platform, v)]),
        *(name for name in needed if name not in policy.libraries),
        *(s for name in needed for s in policy.forbidden_symbols.get(name, ()) if s in imports),
    ]


def satisfied_platforms(
    binary: Elf, bundled: Collection[str] = (), imports: Collection[str] = ()
) -> list[str]:
    """Returns every tag that the binary satisfies, from the oldest manylinux to plain `linux`."""
    machine = binary.machine
    manylinux = [
        f"{name}_{machine}"
        for policy in _policies(machine)
        if not unmet_needs(binary, LinuxPlatform("many", policy.glibc, machine), bundled, imports)
        for name in policy.names
    ]
    musl = LinuxPlatform("musl", _NEWEST_MUSL, machine)
    musllinux = (
        []
        if unmet_needs(binary, musl, bundled)
        else ["musllinux_{}_{}_{}".format(*musl.version, machine)]
    )
    return [*manylinux, *musllinux, f"linux_{machine}"]


def outside_libraries(binary: Elf) -> list[str]:
    """Returns the needed libraries that no manylinux promises, GPU vendors' included."""
    return [name for name in binary.needed if not is_system_library(name, binary.machine)]


@functools.lru_cache  # It is asked once for each imported symbol.
def is_system_library(name: str, machine: str) -> bool:
    """Says whether some manylinux or musllinux promises a library."""
    promised = any(name in policy.libraries for policy in reversed(_policies(machine)))
    return promised or is_dynamic_loader(name) or bool(_MUSL_LIBC.fullmatch(name))


def has_private_name(library: str) -> bool:
    """Says whether a library's name has the hash that is added when it is copied into a wheel."""
    return bool(_PRIVATE_NAME.match(library))


def _promises(policy: _Policy, platform: LinuxPlatform, version: str) -> bool:
    family, _, number = version.partition("_")
    # A tag may name a glibc that lies between two policies.
    if family == "GLIBC" and number[:1].isdigit() and () < numbers_in(number) <= platform.version:
        return True
    return family not in policy.versions or number in policy.versions[family]


def _newest_of_each_family(versions: list[str]) -> list[str]:
    return sorted({v.partition("_")[0]: v for v in sorted(versions, key=numbers_in)}.values())


@functools.cache
def _policies(machine: str) -> list[_Policy]:
    """Returns auditwheel's policies for a machine, oldest first."""
    spec = importlib.util.find_spec("auditwheel")
    assert spec is not None
    assert spec.origin is not None
    document = Path(spec.origin).parent / "policy" / "manylinux-policy.json"
    policies = [
        _Policy(
            (entry["name"], *entry["aliases"]),
            numbers_in(entry["name"]),
            frozenset(entry["lib_whitelist"]),
            entry["symbol_versions"][machine],
            entry["blacklist"],
        )
        for entry in json.loads(document.read_bytes())
        if machine in entry["symbol_versions"]
    ]
    return sorted(policies, key=lambda policy: policy.glibc)


@functools.lru_cache  # It is asked once for each binary and manylinux policy.
def vendor_libraries(needed: tuple[str, ...]) -> frozenset[str]:
    """Returns those of one binary's needed libraries that a GPU driver or toolkit brings."""
    vendors = set(map(vendor_of, needed))
    companions = [kind for vendor, kind in _COMPANIONS.items() if vendor in vendors]
    return frozenset(
        name
        for name in needed
        if not has_private_name(name)  # Only a wheel can hold one.
        and (vendor_of(name) or any(kind.fullmatch(name) for kind in companions))
    )


def vendor_of(library: str) -> str:
    """Returns the maker of a GPU driver's or toolkit's library, and nothing for any other."""
    kinds = (*_DRIVERS.items(), *_TOOLKITS.items())
    return next((vendor for vendor, kind in kinds if kind.fullmatch(library)), "")
