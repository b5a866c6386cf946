"""Reads one URL with the user's certificates, proxy and credentials, and says why that failed.

py-rattler's client cannot do this job: it reports neither a refused certificate nor Retry-After.
"""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import requests
from requests.adapters import HTTPAdapter

from jaxlib_builder import __version__
from jaxlib_builder.errors import BuilderError
from jaxlib_builder.system.network import certificates
from jaxlib_builder.system.network.logins import with_login
from jaxlib_builder.system.secrets import HIDDEN, without_secrets

LONGEST_WAIT = 300
MOST_WAITS = 5

_SECONDS_OF_SILENCE = 60.0
_CHUNK = 2**16
_CONDA_TOKEN = re.compile(r"(?<=/t/)[^/\s]+")
_MALFORMED = "the URL of the mirror or of the proxy is malformed"
# The next step for each failure whose text matches.
_ADVICE = {
    "HTTP Error 401": "It wants a login. Check the one in the mirror's URL or in ~/.netrc.",
    "(HTTP Error|failed:) 407": "The proxy wants a login. Check the one in HTTPS_PROXY's URL.",
    _MALFORMED: "Correct it. In a password, write / as %2F.",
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
        self._session = _Session()
        self._session.mount("https://", _TrustingAdapter())
        self._session.headers["User-Agent"] = f"jaxlib-builder/{__version__}"
        self._session.headers["Accept-Encoding"] = "identity"

    def chunks(self, url: str) -> Iterator[bytes]:
        """Yields the contents of `url`, however slowly they come. Raises TransferError."""
        try:
            yield from _file_chunks(url) if url.startswith("file:") else self._served_chunks(url)
        except ValueError:
            # Nothing is quoted, since no pattern finds the password in a malformed URL.
            raise TransferError(_MALFORMED) from None
        except OSError as error:
            raise TransferError(f"{error} for {url}") from None

    def _served_chunks(self, url: str) -> Iterator[bytes]:
        address, login = with_login(url)
        with self._session.get(
            address, auth=login, stream=True, timeout=_SECONDS_OF_SILENCE
        ) as response:
            if not response.ok:
                headers = response.headers
                pause = seconds_to_wait(headers.get("Retry-After", ""), headers.get("Date"))
                status = f"HTTP Error {response.status_code}: {response.reason}"
                raise TransferError(f"{status} for {url}", pause)
            yield from response.iter_content(_CHUNK)


def _file_chunks(url: str) -> Iterator[bytes]:
    with Path(url2pathname(urlsplit(url).path)).open("rb") as file:
        yield from iter(lambda: file.read(_CHUNK), b"")


class _Session(requests.Session):
    def rebuild_proxies(self, prepared_request: Any, proxies: Any) -> Any:
        """Chooses the proxy afresh after a redirect, so that NO_PROXY applies to the new host."""
        return super().rebuild_proxies(prepared_request, {})


class _TrustingAdapter(HTTPAdapter):
    """Trusts the authorities that the user has configured, and no others, for proxies too."""

    def __init__(self) -> None:
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in pip and conda, an intermediate authority in a bundle is enough.
        self._context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if authorities := certificates.trusted(os.environ):
            self._context.load_verify_locations(cadata=authorities)
        super().__init__()

    def build_connection_pool_key_attributes(self, request: Any, *_: Any, **__: Any) -> Any:
        host, _defaults = super().build_connection_pool_key_attributes(request, True)
        return host, {"ssl_context": self._context, "cert_reqs": "CERT_REQUIRED"}

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.lower().startswith("https:"):
            options["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **options)

    def cert_verify(self, *_: Any, **__: Any) -> None:
        """Adds no bundle of requests' own: the context has all that is trusted."""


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
