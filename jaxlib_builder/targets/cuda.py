"""CUDA releases, and compute capabilities as JAX spells them: `compute_90` is `sm_90` with PTX."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.system import process
from jaxlib_builder.targets.gpu_code import GpuCode
from jaxlib_builder.targets.lists import split_list

DEFAULT_MAJOR = "12"
# The release that each major version stands for: the last 12, and the 13 for the oldest drivers.
DEFAULT_RELEASES = {"12": "12.9", "13": "13.0"}

# Machine code for each generation. A GPU that none of it fits, such as sm_87 or sm_110, compiles
# the PTX of compute_80, which costs no compile time to keep.
DEFAULT_CAPABILITIES = "sm_75,compute_80,sm_90,sm_100,compute_120"


def _forms(numbers: str, *suffixes: str) -> tuple[str, ...]:
    return tuple(number + suffix for number in numbers.split() for suffix in ("", *suffixes))


class Release(NamedTuple):
    """What one CUDA release, such as 12.9, can do."""

    # What its nvcc compiles for.
    architectures: tuple[str, ...]
    newest_host_clang: int


_FROM_MAXWELL = (*_forms("50 52 53 60 61 62 70 72 75 80 86 87 89"), *_forms("90", "a"))
_FROM_TURING = (*_forms("75 80 86 87 88 89"), *_forms("90", "a"))
_CUDA_13 = (*_FROM_TURING, *_forms("100 103 110 120 121", "a", "f"))
_WITH_SM_107 = (*_FROM_TURING, *_forms("100 103 107 110 120 121", "a", "f"))

RELEASES = {
    "12.0": Release(_FROM_MAXWELL, 14),
    "12.1": Release(_FROM_MAXWELL, 15),
    "12.2": Release(_FROM_MAXWELL, 16),
    "12.3": Release(_FROM_MAXWELL, 16),
    "12.4": Release(_FROM_MAXWELL, 17),
    "12.5": Release(_FROM_MAXWELL, 17),
    "12.6": Release(_FROM_MAXWELL, 18),
    "12.8": Release((*_FROM_MAXWELL, *_forms("100 101 120", "a")), 19),
    "12.9": Release((*_FROM_MAXWELL, *_forms("100 101 103 120 121", "a", "f")), 19),
    "13.0": Release(_CUDA_13, 20),
    "13.1": Release(_CUDA_13, 21),
    "13.2": Release(_CUDA_13, 21),
    "13.3": Release(_CUDA_13, 21),
    "13.4": Release(_WITH_SM_107, 22),
    "13.5": Release(_WITH_SM_107, 22),
}
ARCHITECTURES = {name: release.architectures for name, release in RELEASES.items()}
# Patches that came out after the next release. A short version is never completed to one.
_LATE_PATCHES = ("12.8.2", "12.9.2", "13.0.3", "13.1.2")

# The oldest clang that compiles device code for each architecture.
FIRST_CLANG = {
    **dict.fromkeys(_forms("50 52 53 60 61 62 70 72 75 80 86"), 13),
    **dict.fromkeys(_forms("87 89 90"), 16),
    "90a": 18,
    **dict.fromkeys(_forms("100 101 120", "a"), 20),
    **dict.fromkeys(("88", "100f", "101f", "120f", *_forms("103 110 121", "a", "f")), 22),
}

_VERSION = re.compile(r"[0-9]{1,3}(\.[0-9]{1,3}){0,2}")
_SPELLING = re.compile(
    r"(?:(?P<prefix>sm|compute)[_-]?)?(?P<major>[1-9][0-9]?)\.?(?P<minor>[0-9])(?P<suffix>[af]?)"
    r"(?P<ending>\+ptx|-real|-virtual)?"
)


@dataclass(frozen=True, order=True)
class Capability:
    """One NVIDIA architecture to compile for, such as `sm_90a`, with or without its PTX."""

    number: int
    suffix: str = ""
    with_ptx: bool = False

    @property
    def architecture(self) -> str:
        return f"{self.number}{self.suffix}"

    def __str__(self) -> str:
        return f"{'compute' if self.with_ptx else 'sm'}_{self.architecture}"


def release_of(version: str) -> str:
    """Returns the release that a version belongs to, such as 12.9 for 12.9.1."""
    return ".".join(version.split(".")[:2])


def release_of_toolkit(root: Path) -> str | None:
    header = root / "include" / "cuda.h"
    text = header.read_bytes() if header.is_file() else b""
    found = re.search(rb"#define\s+CUDA_VERSION\s+([0-9]{1,2})([0-9]{2})[0-9]\b", text)
    return f"{int(found[1])}.{int(found[2])}" if found else None


def compiles_for(version: str, capabilities: Iterable[Capability]) -> bool:
    """Says whether a CUDA version is known to compile for all of the architectures."""
    known = ARCHITECTURES.get(release_of(version), ())
    return all(each.architecture in known for each in capabilities)


def resolve_version(text: str, preferred: str | None = None, known: Sequence[str] = ()) -> str:
    """Completes a version to the three parts that JAX's rules want, with the last known that fits.

    `preferred` wins if it fits. It is for a checkout's default, which its rules surely know.
    """
    if not _VERSION.fullmatch(text):
        raise RefusedError(
            f"--cuda_version={text!r} is not a CUDA version.", "Write it as in 12.9 or 12.9.1."
        )
    timely = [each for each in known if each not in _LATE_PATCHES]
    candidates = (preferred or "", *reversed(timely))
    padded = text + ".0" * (2 - text.count("."))
    return next((each for each in candidates if each.startswith(f"{text}.")), padded)


def parse_capabilities(
    text: str, cuda_version: str = DEFAULT_RELEASES[DEFAULT_MAJOR], device_clang: int | None = None
) -> tuple[Capability, ...]:
    """Sorts and merges a list, so that two spellings of one list share their cache entries.

    The spellings are JAX's, PyTorch's and CMake's. `local` stands for this machine's GPUs, and
    `all` for what `cuda_version` compiles for; where clang compiles device code, `device_clang` is
    its major version. In a list of bare numbers, such as `8.0,9.0`, the newest gets PTX too.
    """
    matches = []
    for word in split_list(text) or [text]:
        for each in _expanded(word.lower(), cuda_version, device_clang):
            if not (match := _SPELLING.fullmatch(each)):
                raise RefusedError(
                    f"{word!r} in --cuda_compute_capabilities is not a compute capability.",
                    "Write them as in sm_75,compute_90 or 8.0,9.0+PTX, or pass local or all.",
                )
            matches.append(match)
    asked = [
        (
            (int(match["major"] + match["minor"]), match["suffix"]),
            match["ending"] or match["prefix"],
        )
        for match in matches
    ]
    architectures = sorted({architecture for architecture, _ in asked})
    kinds = {kind for _, kind in asked}
    ptx_kinds: set[str | None] = {"compute", "+ptx", "-virtual"}
    if kinds & {"-real", "-virtual"}:
        ptx_kinds.add(None)  # In CMake's lists, a bare number is both real and virtual.
    with_ptx = {architecture for architecture, kind in asked if kind in ptx_kinds}
    if kinds == {None}:
        with_ptx = {architectures[-1]}
    return tuple(Capability(*each, with_ptx=each in with_ptx) for each in architectures)


def _expanded(word: str, cuda_version: str, device_clang: int | None) -> list[str]:
    """Returns the architectures that a word such as `all` stands for, or else that word."""
    match word:
        case "local" | "native":
            return _local_gpus()
        case "all":
            return _all_gpus(cuda_version, device_clang)
        case "all-major":
            oldest, *rest = _all_gpus(cuda_version, device_clang)
            return [oldest, *(each for each in rest if each.endswith("0"))]
        case _:
            return [word]


def gpu_code_of(capabilities: Iterable[Capability]) -> GpuCode:
    """Returns the GPU code that a binary compiled for `capabilities` must hold."""
    names = {f"sm_{capability.architecture}": capability.with_ptx for capability in capabilities}
    return GpuCode.of(sass=names, ptx=(name for name, with_ptx in names.items() if with_ptx))


def _local_gpus() -> list[str]:
    answer = process.ask(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"])
    if found := re.findall(r"^\s*([0-9]+\.[0-9])\s*$", answer or "", re.MULTILINE):
        return found
    raise RefusedError(
        "--cuda_compute_capabilities=local needs a GPU, and nvidia-smi finds none on this machine.",
        "Name the architectures, as in --cuda_compute_capabilities=8.0,9.0, or pass all.",
    )


def _all_gpus(cuda_version: str, device_clang: int | None) -> list[str]:
    """Returns every GPU that can be compiled for. An unknown release counts as its major's last."""
    major = cuda_version.partition(".")[0]
    alike = [release for release in ARCHITECTURES if release.startswith(f"{major}.")]
    known = ARCHITECTURES.get(release_of(cuda_version))
    known = known or ARCHITECTURES[(alike or list(ARCHITECTURES))[-1]]
    plain = [each for each in known if each.isdigit()]
    if device_clang is None:
        return plain
    compilable = {each for each, first in FIRST_CLANG.items() if first <= device_clang}
    return [each for each in plain if each in compilable] or plain
