"""Reads one URL with the user's certificates, proxy and credentials, and says why that failed.

py-rattler's client cannot do this job: it reports neither a refused certificate nor Retry-After.
"""

import base64
import netrc
import os
import ssl
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import unquote, urlsplit

from jaxlib_builder import __version__
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.system.network import certificates
from jaxlib_builder.system.secrets import without_secrets

LONGEST_WAIT = 300
MOST_WAITS = 5

_SECONDS_OF_SILENCE = 60.0
_CHUNK = 2**20


class TransferError(Exception):
    """A failed request. `retry_after` is the pause in seconds that the server asked for."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(without_secrets(reason))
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
            urllib.request.HTTPSHandler(context=context), urllib.request.ProxyHandler(proxies)
        )

    def chunks(self, url: str) -> Iterator[bytes]:
        """Yields the contents of `url`, however slowly they come. Raises TransferError."""
        try:
            with self._opener.open(_request(url), timeout=_SECONDS_OF_SILENCE) as response:
                while chunk := response.read1(_CHUNK):
                    yield chunk
                if getattr(response, "length", None):
                    raise TransferError("the connection closed before the end of the file")
        except HTTPError as error:
            with error:
                pause = seconds_to_wait(error.headers.get("Retry-After", ""), error.headers["Date"])
            raise TransferError(f"{error} for {url}", pause) from None
        except (OSError, HTTPException, ValueError) as error:
            raise TransferError(f"{error} for {url}") from None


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


def _request(url: str) -> urllib.request.Request:
    parts = urlsplit(url)
    user, _, host = parts.netloc.rpartition("@")
    bare = parts._replace(netloc=host).geturl() if user else url
    request = urllib.request.Request(bare, headers={"User-Agent": f"jaxlib-builder/{__version__}"})
    if login := unquote(user) or _netrc_login(parts.hostname):
        token = base64.b64encode((login if ":" in login else f"{login}:").encode()).decode()
        # A redirect may lead to another host, which must not see the password.
        request.add_unredirected_header("Authorization", f"Basic {token}")
    return request


def _netrc_login(host: str | None) -> str | None:
    with suppress(OSError, ValueError, netrc.NetrcParseError):
        file = os.environ.get("NETRC") or os.path.expanduser("~/.netrc")  # noqa: PTH111
        if entry := netrc.netrc(file).hosts.get(host or ""):
            return f"{entry[0]}:{entry[2]}"
    return None
