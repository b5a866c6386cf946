"""The programs and folders that a build uses."""

import locale
import os
from collections.abc import Iterator

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request

# The locale that Bazel 7 starts its server in. In any other, it garbles non-ASCII paths.
_BAZEL_LOCALE = "en_US.ISO-8859-1"


def bazel_is_a_program(request: Request) -> Iterator[Problem]:
    path = request.settings.bazel_path
    if path and not (path.is_file() and os.access(path, os.X_OK)):
        yield Problem(
            f"--bazel_path names {path}, which is not a program.",
            "Correct the path, or leave the flag out to use the locked Bazel.",
        )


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
    for folder in (request.plan.workspace, request.host.cache_dir):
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
