"""AMD GPU targets, and the clang releases that compile for them."""

import re

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.targets.lists import split_list

# A kernel wheel's default GPUs. Each row is added from that major version of HIP on.
# A JAX checkout has a list of its own.
_DEFAULTS_FROM_HIP = {
    5: "gfx90a gfx942 gfx1100",  # MI200, MI300 and Radeon RX 7900.
    6: "gfx1101 gfx1151 gfx1200 gfx1201",  # RX 7700 and 7800, Ryzen AI Max, RX 9060, RX 9070.
    7: "gfx950",  # MI350.
}
# A generic target needs version 6 of the code object format, which older runtimes do not load.
FIRST_HIP_FOR_GENERIC = "6.4"

_ADDED_IN = {
    13: "600 601 602 700 701 702 703 704 705 801 802 803 805 810 900 902 904 906 908 909 90a 90c "
    "1010 1011 1012 1013 1030 1031 1032 1033 1034 1035",
    15: "940 1036 1100 1101 1102 1103",
    17: "941 942 1150 1151",
    18: "1200 1201",
    19: "1152 9-generic 10-1-generic 10-3-generic 11-generic 12-generic",
    20: "950 1153 9-4-generic",
    21: "1250",
}

# LLVM's own releases. AMD's clang learns a target earlier than its version number suggests.
FIRST_CLANG = {f"gfx{name}": major for major, names in _ADDED_IN.items() for name in names.split()}
LAST_CLANG = {"gfx940": 20, "gfx941": 20}

# rocminfo prints a target both alone and after its triple.
_SPELLING = re.compile(
    r"(?:amdgcn-amd-amdhsa--)?(?:gfx[_-]?)?"
    r"((?:[1-9][0-9]{1,2}[0-9a-f]|[0-9]{1,2}(?:-[0-9])?-generic)(?::(?:sramecc|xnack)[+-]){0,2})"
)


def parse_targets(text: str) -> tuple[str, ...]:
    """Splits a list, spells each target as clang does, and drops repeats. The order stays."""
    targets = []
    for word in split_list(text) or (text,):
        if not (match := _SPELLING.fullmatch(word.lower())):
            raise RefusedError(
                f"{word!r} in --rocm_amdgpu_targets is not an AMD GPU target.",
                "Write them as in gfx942,gfx1100. `rocminfo` names those of this machine.",
            )
        targets.append(f"gfx{match[1]}")
    return tuple(dict.fromkeys(targets))


def default_targets(hip_major: int) -> tuple[str, ...]:
    """Returns the current Instinct and Radeon GPUs that a major version of HIP can drive."""
    rows = (names for first, names in _DEFAULTS_FROM_HIP.items() if first <= hip_major)
    return tuple(name for names in rows for name in names.split())


def processor_of(target: str) -> str:
    """Returns a target without its features, such as gfx90a for gfx90a:xnack+."""
    return target.partition(":")[0]


def clang_knows(major: int, target: str) -> bool | None:
    """Says whether a clang compiles for a target, or returns None if the table lacks it."""
    processor = processor_of(target)
    if processor not in FIRST_CLANG:
        return None
    return FIRST_CLANG[processor] <= major <= LAST_CLANG.get(processor, major)
