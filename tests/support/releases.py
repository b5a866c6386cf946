"""A committed workspace, and what every release folder must satisfy."""

import json
import sys

from support.processes import run


def commit_all(root):
    run("git", "init", "--quiet", cwd=root)
    run("git", "add", "--all", cwd=root)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    run("git", *author, "commit", "--quiet", "--no-gpg-sign", "--message=Test", cwd=root)
    return run("git", "rev-parse", "HEAD", cwd=root).stdout.strip()


def checked_manifest(folder):
    """The manifest, once the folder has been found to hold exactly what it lists."""
    manifest = json.loads((folder / "manifest.json").read_text())
    releases = (manifest, *manifest["other_releases"])
    files = [file for release in releases for file in release["files"]]
    names = sorted({file["name"] for file in files})
    ids = {each["build_id"] for file in files for each in file.get("symbols", ())}
    symbols = [f"symbols/buildid/{build_id}/debuginfo" for build_id in ids]
    passed = run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=folder).stdout
    assert passed.splitlines() == [f"{name}: OK" for name in sorted([*names, *symbols])]
    others = ["SHA256SUMS", "manifest.json", "sbom.cdx.json", "simple", *["symbols"] * bool(ids)]
    assert sorted(path.name for path in folder.iterdir()) == sorted([*names, *others])
    return manifest


def install_from_index(index_url, target, *arguments):
    """With that index alone. Returns the names of the distributions installed."""
    pip = (sys.executable, "-m", "pip", "--isolated", "install", "--disable-pip-version-check")
    run(*pip, f"--index-url={index_url}", f"--target={target}", "--no-deps", *arguments)
    return sorted(path.stem for path in target.glob("*.dist-info"))
