"""The folders that a build writes to, and their names."""

import locale
import os
from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request
from jaxlib_builder.provision.choose import read_bazel_pin, version_numbers

# The locale that Bazel 7 starts its server in. In any other, it garbles non-ASCII paths.
_BAZEL_LOCALE = "en_US.ISO-8859-1"


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110


def folders_are_writable(request: Request) -> Iterator[Problem]:
    settings = {
        "--output_path": request.plan.output_dir,
        "JAXLIB_BUILDER_CACHE_DIR": request.host.cache_dir,
    }
    for setting, folder in settings.items():
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            reason = "is not a folder"
        elif not os.access(nearest, os.W_OK | os.X_OK):
            reason = "is not writable"
        else:
            continue
        yield Problem(
            f"Cannot write to {folder}: {'it' if nearest == folder else nearest} {reason}.",
            f"Choose another folder with {setting}.",
        )


def bazel_can_read_the_paths(request: Request) -> Iterator[Problem]:
    workspace = request.plan.workspace
    pinned = read_bazel_pin(workspace)
    if " " in str(workspace) and (0,) < version_numbers(pinned) < (7,):
        yield Problem(
            f"Bazel {pinned} cannot work in {workspace}, whose path has a space.",
            "Move the checkout to a path without one. A symbolic link is not enough.",
        )
    if request.host.system != "Linux":
        return
    for folder in (workspace, request.host.cache_dir):
        if not str(folder).isascii() and not _has_locale(_BAZEL_LOCALE):
            yield Problem(
                f"Bazel cannot use {folder}, whose path is not ASCII, without a Latin-1 locale.",
                "Use another folder, or install the locale: "
                f"sudo localedef -i en_US -f ISO-8859-1 {_BAZEL_LOCALE}",
            )


def _has_locale(name: str) -> bool:
    current = locale.setlocale(locale.LC_CTYPE)
    try:
        locale.setlocale(locale.LC_CTYPE, name)
    except locale.Error:
        return False
    locale.setlocale(locale.LC_CTYPE, current)
    return True
