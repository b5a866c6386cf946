"""Finds the URL from which other machines can install this tool, which is not on PyPI."""

import importlib.metadata
import json
import re
from urllib.parse import urlsplit

from jaxlib_builder.errors import RefusedError

_REMOTE_URL = re.compile(r"(git\+(https?|ssh)|https?)://[\w\[][\w.~:/?#\[\]@&+,=%-]*", re.ASCII)
# An installer fails on this URL and prints it, so the URL itself says what to do.
_UNSET_URL = "file:///set-the-URL-of-jaxlib-builder-in-the-build-system-table-of-pyproject"


def requirement_on_builder(url: str | None) -> str:
    """Returns a build requirement that nobody can satisfy by uploading a package of our name.

    Without a URL, it is one that stops an isolated build.
    """
    return f"jaxlib-builder @ {url or _UNSET_URL}"


def installed_from() -> str | None:
    """Returns the URL that this tool was installed from (PEP 610), if others can use it."""
    try:
        record = importlib.metadata.distribution("jaxlib-builder").read_text("direct_url.json")
        origin = json.loads(record or "{}")
        url = origin["url"]
        if vcs := origin.get("vcs_info"):
            url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
        if "subdirectory" in origin:
            url += f"#subdirectory={origin['subdirectory']}"
        # A query is often a signature or a token.
        return None if "?" in url else checked_url(url)
    except (importlib.metadata.PackageNotFoundError, KeyError, ValueError, RefusedError):
        return None


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = None
    if parts and (parts.password or (parts.username and parts.scheme != "git+ssh")):
        raise RefusedError(
            "--builder_url holds credentials, which would be committed with the project.",
            "Leave them out; git and pip can read them from a credential helper or .netrc.",
        )
    if not (parts and _REMOTE_URL.fullmatch(url)):
        raise RefusedError(
            f"--builder_url is {url!r}, which other machines cannot install from.",
            "Give a git+https://, git+ssh:// or https:// URL, or leave the flag out.",
        )
    return url
