"""Finds the user's login for a conda mirror: in its URL, in py-rattler's file or in .netrc."""

import base64
import json
import netrc
import os
import re
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

_USER = re.compile(r"(?<=://)([^/]*)@")
_URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;="


def request_with_login(url: str) -> urllib.request.Request:
    """Returns a request for `url` whose login, if there is one, no redirect passes on by itself."""
    user = _USER.search(url)
    parts = urlsplit(_USER.sub("", url, count=1))
    host, authorization = parts.hostname or "", None
    match {} if user or not host else _rattler_login(host):
        case {"BearerToken": str(token)}:
            authorization = f"Bearer {token}"
        case {"BasicHTTP": {"username": str(name), "password": str(password)}}:
            authorization = _basic(f"{name}:{password}")
        case {"CondaToken": str(token)}:
            parts = parts._replace(path=f"/t/{token}{parts.path}")
        case _:
            if login := unquote(user[1]) if user else _netrc_login(host):
                authorization = _basic(login if ":" in login else f"{login}:")
    parts = parts._replace(path=quote(parts.path, _URL_PUNCTUATION))
    request = urllib.request.Request(parts.geturl())
    if authorization:
        request.add_unredirected_header("Authorization", authorization)
    return request


def _basic(login: str) -> str:
    return f"Basic {base64.b64encode(login.encode()).decode()}"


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


def _netrc_login(host: str) -> str | None:
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        file = os.environ.get("NETRC") or os.path.expanduser("~/.netrc")  # noqa: PTH111
        if entry := netrc.netrc(file).hosts.get(host):
            return f"{entry[0]}:{entry[2]}"
    return None
