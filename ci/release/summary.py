"""`summary.py MANIFEST`: prints a release's cells and files as Markdown, for a CI job's page."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def summary(manifest: dict[str, Any]) -> Iterator[str]:
    yield f"## `{manifest['project']} {manifest['version']}`\n"
    changes = ", with uncommitted changes" if manifest["changes"] else ""
    yield f"Type `{manifest['wheel_type']}`, from commit `{manifest['commit']}`{changes}.\n"
    yield "| Cell | Checks passed |\n|---|---|"
    for cell in manifest["cells"]:
        smoke = ", smoke test" if cell["smoke_tested"] else " only"
        yield f"| `{cell['name']}` | Verification{smoke} |"
    yield "\n| File | MiB | SHA-256 |\n|---|--:|---|"
    for file in manifest["files"]:
        yield f"| `{file['name']}` | {file['size'] / 2**20:.2f} | `{file['sha256']}` |"


if __name__ == "__main__":
    print(*summary(json.loads(Path(sys.argv[1]).read_bytes())), sep="\n")
