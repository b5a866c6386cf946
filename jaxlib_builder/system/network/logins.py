"""Finds the user's login for a conda mirror, in its URL or in py-rattler's file."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from requests import PreparedRequest
from requests.auth import HTTPBasicAuth

Login = Callable[[PreparedRequest], PreparedRequest]

_USER = re.compile(r"(?<=://)([^/]*)@")


def with_login(url: str) -> tuple[str, Login | None]:
    """Returns the URL to request, and its login. Where that is None, requests reads .netrc."""
    if user := _USER.search(url):
        name, _, password = user[1].partition(":")
        return _USER.sub("", url, count=1), _basic(unquote(name), unquote(password))
    parts = urlsplit(url)
    match _rattler_login(parts.hostname or ""):
        case {"BearerToken": str(token)}:
            return url, _bearer(token)
        case {"BasicHTTP": {"username": str(name), "password": str(password)}}:
            return url, _basic(name, password)
        case {"CondaToken": str(token)}:
            return parts._replace(path=f"/t/{token}{parts.path}").geturl(), None
    return url, None


def _basic(name: str, password: str) -> Login:
    return HTTPBasicAuth(name.encode(), password.encode())  # Text would be sent as Latin-1.


def _bearer(token: str) -> Login:
    def add_to(request: PreparedRequest) -> PreparedRequest:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    return add_to


def _rattler_login(host: str) -> object:
    """Returns the host's entry in the file that py-rattler reads when it solves, or None."""
    labels = host.split(".")
    names = (host, *(".".join(("*", *labels[start:])) for start in range(len(labels))))
    for file in filter(None, (os.environ.get("RATTLER_AUTH_FILE"), "~/.rattler/credentials.json")):
        with suppress(OSError, RuntimeError, TypeError, ValueError):
            entries = json.loads(Path(file).expanduser().read_bytes())
            if found := [entries[name] for name in names if name in entries]:
                return found[0]
    return None
