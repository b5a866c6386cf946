"""Solves toolchains/locks/requests/*.toml into lock files: all of them, or those named.

Each table of a request file says what one toolchain is made of:

    conda    match specs, solved on conda-forge for glibc 2.28
    omit     solved packages that no build uses, left out to keep the download small
    pypi     exact wheels for CPython 3.12; their dependencies are not followed
    members  the part of those wheels to unpack
    links    stable names for folders inside the toolchain
"""

import asyncio
import fnmatch
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import rattler

from jaxlib_builder.files import sha256_of
from jaxlib_builder.provision.locks import LOCKS_DIR, CondaPackage, Lock, PypiWheel

CHANNEL = "conda-forge"
OLDEST_HOST = {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}


def solve_conda(specs: list[str], omit: list[str]) -> tuple[CondaPackage, ...]:
    host = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in OLDEST_HOST.items()
    ]
    solving = rattler.solve(
        [CHANNEL], specs, platforms=["linux-64", "noarch"], virtual_packages=host
    )
    packages = []
    for record in sorted(asyncio.run(solving), key=lambda record: record.file_name):
        if not any(fnmatch.fnmatch(record.name.normalized, pattern) for pattern in omit):
            assert record.sha256 is not None
            assert record.size is not None
            sha256, subdir = record.sha256.hex(), str(record.subdir)
            packages.append(CondaPackage(record.file_name, sha256, record.size, CHANNEL, subdir))
    return tuple(packages)


def pin_wheel(requirement: str, members: str) -> PypiWheel:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", f"--dest={folder}"]
        target = ["--only-binary=:all:", "--python-version=3.12", "--platform=manylinux2014_x86_64"]
        subprocess.run([*pip, *target, requirement], check=True)
        (path,) = Path(folder).iterdir()
        return PypiWheel(path.name, sha256_of(path), path.stat().st_size, members)


def solve(stem: str, request: dict[str, Any]) -> Lock:
    name, version = stem.rsplit("-", 1)
    return Lock(
        name,
        version,
        conda=solve_conda(request["conda"], request.get("omit", [])) if "conda" in request else (),
        pypi=tuple(pin_wheel(r, request.get("members", "*")) for r in request.get("pypi", [])),
        links=request.get("links", {}),
    )


def main() -> None:
    requests: dict[str, Any] = {}
    for path in sorted((LOCKS_DIR.parent / "requests").glob("*.toml")):
        requests |= tomllib.loads(path.read_text())
    if unknown := set(sys.argv[1:]) - set(requests):
        sys.exit(f"No request is named {', '.join(unknown)}. Choose from: {', '.join(requests)}")
    for stem in sys.argv[1:] or requests:
        lock = solve(stem, requests[stem])
        (LOCKS_DIR / f"{stem}.json").write_text(lock.to_json())
        print(f"{stem}: {sum(archive.size for archive in lock.archives) / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
