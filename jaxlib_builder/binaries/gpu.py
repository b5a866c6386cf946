"""The GPU code in an ELF file, and which GPUs can run it."""

import collections
import re
from itertools import islice

from jaxlib_builder.binaries.elf_tables import ElfTables
from jaxlib_builder.binaries.fatbin import read_fatbins
from jaxlib_builder.binaries.offload_bundle import read_bundles
from jaxlib_builder.binaries.region import Seekable
from jaxlib_builder.targets.gpu_code import GpuCode, split_architecture

_READERS = {".nv_fatbin": read_fatbins, ".hip_fatbin": read_bundles}
_MAX_FATBINS = 100_000

# Machine code does not carry over to or from NVIDIA's embedded GPUs.
_TEGRA = (32, 53, 62, 72, 87, 101, 110)
_GENERIC_TARGETS = {
    "gfx9-generic": r"gfx90[02469c]",
    "gfx9-4-generic": r"gfx9(4[0-2]|50)",
    "gfx10-1-generic": r"gfx101\d",
    "gfx10-3-generic": r"gfx103\d",
    "gfx11-generic": r"gfx11[05]\d",
    "gfx12-generic": r"gfx120\d",
    "amdgcnspirv": r"gfx.*",
}


def read_gpu_code(file: Seekable) -> collections.Counter[GpuCode]:
    """How many of the file's fat binaries and bundles hold each combination of architectures."""
    elf = ElfTables(file)
    counts: collections.Counter[GpuCode] = collections.Counter()
    for name, read in _READERS.items():
        if section := elf.section_named(name):
            for number, code in enumerate(read(section)):
                if number == _MAX_FATBINS:
                    raise ValueError(f"{name} is past the limit of {_MAX_FATBINS:,} fatbins")
                counts[code] += 1
    del counts[GpuCode()]
    return _with_relocatable_ptx(counts, elf)


def _with_relocatable_ptx(
    counts: collections.Counter[GpuCode], elf: ElfTables
) -> collections.Counter[GpuCode]:
    """A device link's fatbin has no PTX. The driver links its objects' again, for a newer GPU."""
    section = elf.section_named("__nv_relfatbin")
    objects = list(islice(read_fatbins(section), _MAX_FATBINS)) if section else []
    linked = next((code for code in counts if code.sass and not code.ptx), None)
    if not (objects and linked):
        return counts
    ptx = set.intersection(*(set(code.ptx) for code in objects))
    counts[linked] -= 1
    counts[linked | GpuCode.of(ptx=ptx)] += 1
    return +counts


def usable_on(code: GpuCode, gpu: str) -> GpuCode:
    """The part of `code` that a GPU such as `sm_89` or `gfx942` can load."""
    if gpu.startswith("gfx"):
        return GpuCode.of(
            gfx=(t for t in code.gfx if t == gpu or re.fullmatch(_GENERIC_TARGETS.get(t, ""), gpu))
        )
    device, _ = split_architecture(gpu)
    return GpuCode.of(
        sass=(name for name in code.sass if _loads(name, device, is_ptx=False)),
        ptx=(name for name in code.ptx if _loads(name, device, is_ptx=True)),
    )


def _loads(architecture: str, device: int, *, is_ptx: bool) -> bool:
    number, suffix = split_architecture(architecture)
    if number >= device or "a" in suffix:
        return number == device
    if is_ptx and not suffix:
        return True
    return number // 10 == device // 10 and number not in _TEGRA and device not in _TEGRA
