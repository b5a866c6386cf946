"""Rewrites toolchains/locks/jax-releases.json from the package index that pip is configured with.

The index's listing gives each wheel's hash and size. A release's commit is read from its smallest
wheel, which is downloaded only if the file lacks that release.
"""

# ruff: noqa: T201

import hashlib
import io
import json
import re
import sys
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import urljoin

from packaging.utils import parse_wheel_filename
from packaging.version import Version
from pip._internal.commands import create_command

from jaxlib_builder.store.locks import PypiWheel
from jaxlib_builder.store.published import RELEASES_FILE, Release, releases
from jaxlib_builder.system.files import atomic_write

OLDEST = Version("0.6.2")
DISTRIBUTIONS = ("jaxlib", "jax-cuda12-plugin", "jax-cuda13-plugin")
LISTING = {"Accept": "application/vnd.pypi.simple.v1+json"}

Get = Callable[[str], bytes]


def listed_wheels(index: str, get: Get) -> Iterator[tuple[Version, PypiWheel, str]]:
    """Yields the version, lock entry and address of each wheel that belongs in the file."""
    for distribution in DISTRIBUTIONS:
        page = f"{index.rstrip('/')}/{distribution}/"
        for file in json.loads(get(page))["files"]:
            if re.search(r"manylinux\w+_x86_64\.whl$", file["filename"]) and not file.get("yanked"):
                version = parse_wheel_filename(file["filename"])[1]
                if version >= OLDEST and not version.is_prerelease:
                    wheel = PypiWheel(file["filename"], file["hashes"]["sha256"], file["size"])
                    yield version, wheel, urljoin(page, file["url"])


def commit_in(wheel: PypiWheel, content: bytes) -> str:
    if hashlib.sha256(content).hexdigest() != wheel.sha256:
        sys.exit(f"{wheel.file} does not have the sha256 that the index lists. Try again.")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        (name,) = (each for each in archive.namelist() if re.fullmatch(r"\w+/version\.py", each))
        found = re.search(rb"(?m)^_git_hash\b.*['\"]([0-9a-f]{40})['\"]", archive.read(name))
    if not found:
        sys.exit(
            f"{wheel.file} names no commit. Add its release to {RELEASES_FILE} by hand, "
            "with the commit of its tag and an empty list of wheels, and run this again."
        )
    return found[1].decode()


def read_index(index: str, get: Get, commits: Mapping[Version, str]) -> Iterator[Release]:
    addresses: dict[Version, dict[PypiWheel, str]] = defaultdict(dict)
    for version, wheel, address in listed_wheels(index, get):
        addresses[version][wheel] = address
    for version, wheels in sorted(addresses.items()):
        smallest = min(wheels, key=lambda wheel: wheel.size)
        commit = commits.get(version) or commit_in(smallest, get(wheels[smallest]))
        yield Release(version, commit, tuple(sorted(wheels, key=lambda wheel: wheel.file)))


def text_of(release: Release) -> str:
    rows = ",\n".join(f"  {json.dumps([w.file, w.sha256, w.size])}" for w in release.wheels)
    return f' "{release.version}": {{"commit": "{release.commit}", "wheels": [\n{rows}\n ]}}'


def main() -> None:
    # pip's own session has its certificates, proxy and credentials.
    command: Any = create_command("download")
    options, _ = command.parse_args([])
    with command.main_context():

        def get(address: str) -> bytes:
            headers = LISTING if address.endswith("/") else {}
            response = command.get_default_session(options).get(address, headers=headers)
            response.raise_for_status()
            return bytes(response.content)

        commits = {release.version: release.commit for release in releases()}
        found = list(read_index(options.index_url, get, commits))
    with atomic_write(RELEASES_FILE) as file:
        file.write(("{\n" + ",\n".join(map(text_of, found)) + "\n}\n").encode())
    print(f"{RELEASES_FILE}: {len(found)} releases, up to {found[-1].version}")


if __name__ == "__main__":
    main()
