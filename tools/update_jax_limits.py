"""Rewrites the table of the versions that the toolchain rules of each JAX release can use.

It reads three git clones, and runs nothing in them. The rules that a release builds with are those
that its XLA holds or pins. They are no older than the ones in JAX's own WORKSPACE, and no newer
than the rules' main branch when that XLA was pinned, so the table has both.
"""

# ruff: noqa: T201

import argparse
import ast
import contextlib
import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.version import Version

from jaxlib_builder.system.files import atomic_write
from jaxlib_builder.workspaces.jax.checkout import PIN_FILES, digest_of_pins
from jaxlib_builder.workspaces.jax.pinned_rules import TABLE_FILE

RULES, TSL = "google-ml-infra/rules_ml_toolchain", "google/tsl"

# The oldest and newest possible rules of the releases whose WORKSPACE names none. google/tsl
# mirrored XLA's copy until March 2025, and rules_ml_toolchain began in May as another copy.
WITHOUT_A_PIN = {
    "0.4.38": (f"{TSL}@aee1e888", f"{TSL}@aee1e888"),
    "0.5.0": (f"{TSL}@104caff5", f"{TSL}@104caff5"),
    "0.5.1": (f"{TSL}@bc32bb22", f"{TSL}@bc32bb22"),
    "0.5.2": (f"{TSL}@bc32bb22", f"{TSL}@bc32bb22"),
    "0.5.3": (f"{TSL}@bc32bb22", f"{RULES}@30fdafc"),
    "0.6.0": (f"{TSL}@bc32bb22", f"{RULES}@30fdafc"),
    "0.6.1": (f"{RULES}@30fdafc", f"{RULES}@25a2bd8"),
    "0.6.2": (f"{RULES}@25a2bd8", f"{RULES}@41f4320"),
    "0.7.0": (f"{RULES}@41f4320", f"{RULES}@0cb29be"),
    "0.7.1": (f"{RULES}@0cb29be", f"{RULES}@d321763a"),
}


def git(clone: Path, *arguments: str) -> str:
    command = ["git", "-C", str(clone), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def text_at(clone: Path, commit: str, name: str) -> str:
    return git(clone, "show", f"{commit}:{name}") if git(clone, "ls-tree", commit, name) else ""


def versions_in(source: str) -> dict[str, str]:
    """Returns the versions that a cuda_redist_versions.bzl lists, by what they are versions of."""
    tables: dict[str, Any] = {}
    for statement in ast.parse(source).body:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                with contextlib.suppress(ValueError):
                    tables[name] = ast.literal_eval(value)
    nccl = tables["CUDA_12_NCCL_WHEEL_DICT"]["x86_64-unknown-linux-gnu"]
    ptx = tables.get("PTX_VERSION_DICT", {})
    found = {
        "cuda": tables["CUDA_REDIST_JSON_DICT"],
        "cudnn": tables["CUDNN_REDIST_JSON_DICT"],
        "nvshmem": tables.get("NVSHMEM_REDIST_JSON_DICT"),
        **({"fixed_nccl": [nccl["version"]]} if "version" in nccl else {"nccl": nccl}),
        "clang": ptx.get("clang"),
        "cuda_release": ptx.get("cuda"),
    }
    return {part: " ".join(sorted(each, key=Version)) for part, each in found.items() if each}


def read_rules(name: str, clones: Mapping[str, Path]) -> dict[str, str]:
    repository, _, commit = name.partition("@")
    clone = clones[repository]
    files = git(clone, "ls-tree", "-r", "--name-only", commit).splitlines()
    tables = (each for each in files if each.endswith("/cuda_redist_versions.bzl"))
    # After a move, the old place may hold a short file that forwards to the new one.
    return versions_in(max((text_at(clone, commit, each) for each in tables), key=len))


def read_release(version: str, jax: Path, rules: Path) -> dict[str, str]:
    tag = f"jax-v{version}"
    texts = {name: text_at(jax, tag, name) for name in PIN_FILES}
    if pin := re.search(r"rules_ml_toolchain-([0-9a-f]{8})", texts["WORKSPACE"]):
        day = git(jax, "log", "-1", "--format=%cI", "-GXLA_COMMIT =", tag, "--", "third_party/xla")
        last = git(rules, "rev-list", "-1", "--first-parent", f"--before={day.strip()}", "main")
        oldest, newest = f"{RULES}@{pin[1]}", f"{RULES}@{last[:8]}"
    else:
        oldest, newest = WITHOUT_A_PIN[version]
    return {"pins": digest_of_pins(texts.values()), "oldest": oldest, "newest": newest}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, repository in (("--jax", "jax-ml/jax"), ("--rules", RULES), ("--tsl", TSL)):
        parser.add_argument(flag, type=Path, required=True, help=f"a clone of {repository}")
    given = parser.parse_args()
    tags = re.findall(r"(?m)^jax-v([0-9.]+)$", git(given.jax, "tag"))
    first = min(map(Version, WITHOUT_A_PIN))
    versions = sorted((each for each in tags if Version(each) >= first), key=Version)
    releases = {each: read_release(each, given.jax, given.rules) for each in versions}
    names = dict.fromkeys(row[end] for row in releases.values() for end in ("oldest", "newest"))
    rules = {name: read_rules(name, {RULES: given.rules, TSL: given.tsl}) for name in names}
    with atomic_write(TABLE_FILE) as file:
        file.write((json.dumps({"releases": releases, "rules": rules}, indent=1) + "\n").encode())
    print(f"{TABLE_FILE}: {len(releases)} releases, up to {versions[-1]}")


if __name__ == "__main__":
    main()
