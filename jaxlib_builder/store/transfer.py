"""Reads one URL with the user's certificates, proxy and credentials, and says why that failed.

py-rattler's client cannot do this job: it reports neither a refused certificate nor Retry-After.
"""

import ipaddress
import os
import re
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPException, InvalidURL
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from jaxlib_builder import __version__
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.system.network import certificates
from jaxlib_builder.system.network.logins import request_with_login
from jaxlib_builder.system.secrets import HIDDEN, without_secrets

LONGEST_WAIT = 300
MOST_WAITS = 5

_SECONDS_OF_SILENCE = 60.0
_CHUNK = 2**20
_CONDA_TOKEN = re.compile(r"(?<=/t/)[^/\s]+")
_MALFORMED = "the URL of the mirror or of the proxy is malformed"
# The next step for each failure whose text matches.
_ADVICE = {
    "HTTP Error 401": "It wants a login. Check the one in the mirror's URL or in ~/.netrc.",
    "(HTTP Error|failed:) 407": "The proxy wants a login. Check the one in HTTPS_PROXY's URL.",
    _MALFORMED: "Correct it. In a password, write / as %2F.",
    "SOCKS proxy": "Set HTTPS_PROXY to an HTTP proxy, or name the host in NO_PROXY.",
}


class TransferError(Exception):
    """A failed request. `retry_after` is the pause in seconds that the server asked for."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(_CONDA_TOKEN.sub(HIDDEN, without_secrets(reason)))
        self.retry_after = retry_after

    @property
    def is_final(self) -> bool:
        """Whether another try is sure to fail, or would have to wait too long."""
        return certificates.is_refusal(str(self)) or (self.retry_after or 0) > LONGEST_WAIT

    def explained(self, failure: str, advice: str) -> BuilderError:
        """Returns the error to show. `failure` is a sentence without its full stop."""
        if certificates.is_refusal(str(self)):
            failure += ": the server's certificate is not trusted"
            advice = certificates.advice_on_refusal(str(self), os.environ)
        elif self.retry_after is not None:
            failure += f": the server asks for a pause of {self.retry_after:.0f} s (Retry-After)"
            advice = "Run the command again after that. Finished downloads are kept."
        else:
            advice = next((v for sign, v in _ADVICE.items() if re.search(sign, str(self))), advice)
        return BuilderError(f"{failure}.", advice, details=str(self))


class Client:
    """Reads http, https and file URLs. Several threads can share one."""

    def __init__(self) -> None:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in pip and conda, an intermediate authority in a bundle is enough.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if authorities := certificates.trusted(os.environ):
            context.load_verify_locations(cadata=authorities)
        proxies = urllib.request.getproxies()
        if for_all := proxies.get("all"):
            proxies = {"http": for_all, "https": for_all, **proxies}
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=context), _Proxies(proxies), _Redirects()
        )
        self._opener.addheaders = [("User-Agent", f"jaxlib-builder/{__version__}")]

    def chunks(self, url: str) -> Iterator[bytes]:
        """Yields the contents of `url`, however slowly they come. Raises TransferError."""
        try:
            request = request_with_login(url)
            with self._opener.open(request, timeout=_SECONDS_OF_SILENCE) as response:
                while chunk := response.read1(_CHUNK):
                    yield chunk
                if getattr(response, "length", None):
                    raise TransferError("the connection closed before the end of the file")
        except HTTPError as error:
            with error:
                pause = seconds_to_wait(error.headers.get("Retry-After", ""), error.headers["Date"])
            raise TransferError(f"{error} for {url}", pause) from None
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, InvalidURL | ValueError) and not isinstance(error, OSError):
                # Nothing is quoted, since no pattern finds the password in a malformed URL.
                raise TransferError(_MALFORMED) from None
            raise TransferError(f"{error} for {url}") from None


class _Redirects(urllib.request.HTTPRedirectHandler):
    """Follows redirects, and gives a login only to the server that it is for."""

    def redirect_request(
        self, req: urllib.request.Request, *arguments: Any, **keywords: Any
    ) -> urllib.request.Request | None:
        if following := super().redirect_request(req, *arguments, **keywords):
            following.remove_header("Proxy-authorization")  # It is added again if a proxy is used.
            is_same_server = urlsplit(following.full_url)[:2] == urlsplit(req.full_url)[:2]
            if is_same_server and (login := req.get_header("Authorization")):
                following.add_unredirected_header("Authorization", login)
        return following


class _Proxies(urllib.request.ProxyHandler):
    """Uses the user's proxies, and also understands address ranges in NO_PROXY."""

    def proxy_open(self, req: urllib.request.Request, proxy: str, type: str) -> Any:
        if _is_in_a_range_without_proxy(urlsplit(req.full_url).hostname or ""):
            return None
        if re.match(r"socks\w*://", proxy, re.I) and not urllib.request.proxy_bypass(req.host):
            raise TransferError("conda packages cannot be downloaded through a SOCKS proxy")
        return super().proxy_open(req, proxy, type)


def _is_in_a_range_without_proxy(host: str) -> bool:
    for entry in urllib.request.getproxies().get("no", "").split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False


def seconds_to_wait(retry_after: str, server_date: str | None) -> float | None:
    """Reads a Retry-After header, which holds seconds or a date. Returns None for anything else."""
    if retry_after.strip().isdecimal():
        return float(retry_after)
    if until := _date(retry_after):
        # The server's own date spares us any error of this machine's clock.
        return max(0.0, (until - (_date(server_date or "") or datetime.now(UTC))).total_seconds())
    return None


def _date(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(text)
        return date if date.tzinfo else date.replace(tzinfo=UTC)
    return None
