"""The versions that the toolchain rules of each JAX release can use.

tools/update_jax_limits.py writes the table. It names each set of rules by repository and commit.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from packaging.version import Version

TABLE_FILE = Path(__file__).with_suffix(".json")

# The versions, oldest first, of `cuda`, `cudnn`, `nccl` and `nvshmem` that the rules can download,
# and of `clang` and `cuda_release` that they have a PTX version for. Rules that offer no choice of
# NCCL have `fixed_nccl`. A key is missing where the rules have no such list.
Rules = Mapping[str, tuple[str, ...]]


class PinnedRules(NamedTuple):
    """The rules of one JAX release, which lie between `oldest` and `newest`."""

    release: Version
    # The digest of the release's files that pin its dependencies.
    pins: str
    oldest: Rules
    newest: Rules


@cache
def table() -> list[PinnedRules]:
    """Returns a row for each release, oldest first."""
    document = json.loads(TABLE_FILE.read_bytes())
    rules = {
        name: {part: tuple(versions.split()) for part, versions in lists.items()}
        for name, lists in document["rules"].items()
    }
    return [
        PinnedRules(Version(release), row["pins"], rules[row["oldest"]], rules[row["newest"]])
        for release, row in document["releases"].items()
    ]


def row_for(pins: str, version: Version | None) -> PinnedRules:
    """Returns the row with these pins, or else that of the next release, or else the last."""
    rows = table()
    later = [row for row in rows if version and row.release >= version]
    same = [row for row in (*later, *rows) if row.pins == pins]
    return (same or later or rows[-1:])[0]
