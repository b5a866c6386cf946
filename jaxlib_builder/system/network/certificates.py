"""Gathers the certificate authorities that the user has given to pip, conda, curl or OpenSSL.

A company's proxy signs every site with one authority, which people tend to tell to only one tool.
Each download therefore trusts all of them, besides the system's. Verification is never turned off.
"""

import os
import re
import ssl
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from jaxlib_builder.system.network.pip_config import config_files, sections_of

_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT"),
    *("CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"),
)
_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----", re.A)
_SSL_VERIFY = re.compile(
    r"""^(?:ssl_verify|verify_ssl) *:\s*["']?(.*?)["']?(?:[ \t]+#.*)?[ \t]*$""", re.MULTILINE
)
# What conda's ssl_verify can be besides a path.
_SWITCH = re.compile(r"|true|false|yes|no|on|off|[01]|truststore|<\w+>", re.IGNORECASE)
# The words of OpenSSL, pip and rustls for a certificate that they refuse.
_REFUSAL = re.compile(
    r"certificate[ _]verify[ _]failed|invalid peer certificate|ssl-verification-failed", re.I
)


def configured(environment: Mapping[str, str]) -> list[tuple[str, Path]]:
    """Returns each file or folder of certificates that the user names, and where it is named."""
    named = [(name, environment.get(name, "")) for name in _VARIABLES]
    prefixes = filter(None, map(environment.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    for file in (*config_files(environment), *(Path(each, "pip.conf") for each in prefixes)):
        with suppress(ValueError):
            named += ((str(file), each.get("cert", "")) for each in sections_of(file).values())
    for file in _conda_files(environment):
        named += ((str(file), value) for value in _SSL_VERIFY.findall(_text_of(file)))
    return [
        (source, Path(os.path.expandvars(os.path.expanduser(each))))  # noqa: PTH111
        for source, value in named
        for each in (value.split(os.pathsep) if source == "SSL_CERT_DIR" else [value])
        if not _SWITCH.fullmatch(each)
    ]


def trusted(environment: Mapping[str, str]) -> str:
    """Returns the system's certificates and the configured ones, in PEM form."""
    defaults = ssl.get_default_verify_paths()
    places = [*map(Path, (defaults.openssl_cafile, defaults.openssl_capath, *_SYSTEM_BUNDLES))]
    places += (path for _, path in configured(environment))
    found = (each for place in dict.fromkeys(places) for each in _certificates_in(place))
    return "".join(f"{each}\n" for each in dict.fromkeys(found))


@contextmanager
def trusted_bundle(environment: Mapping[str, str]) -> Iterator[str | None]:
    """Yields a temporary file with all that is trusted, or None if there is no certificate."""
    if not (text := trusted(environment)):
        yield None
        return
    with tempfile.NamedTemporaryFile("w", suffix=".pem") as file:
        file.write(text)
        file.flush()
        yield file.name


def is_refusal(output: str) -> bool:
    """Says whether a download's error is that the server's certificate was refused."""
    return bool(_REFUSAL.search(output))


def advice_on_refusal(output: str, environment: Mapping[str, str]) -> str:
    """Returns the next step after the refusal of a certificate that `output` tells of."""
    if re.search(r"has expired|not yet valid", output):
        return "It is out of date. Check this machine's clock, or tell the server's owner."
    if re.search(r"(Hostname|IP address) mismatch|doesn't match", output):
        return "It is for another host. Check the mirror's address and the proxy."
    lines = [
        "If a company proxy or mirror signs it, set SSL_CERT_FILE to a PEM file with that "
        "authority's certificate. PIP_CERT, REQUESTS_CA_BUNDLE and conda's ssl_verify serve too."
    ]
    lines += (
        f"{source} names {path}, where no PEM certificate can be read."
        for source, path in configured(environment)
        if not _certificates_in(path)
    )
    return "\n".join(lines)


def _conda_files(environment: Mapping[str, str]) -> list[Path]:
    home = Path(environment.get("HOME") or os.path.expanduser("~"))  # noqa: PTH111
    roots = ("CONDA_ROOT", "CONDA_PREFIX", "MAMBA_ROOT_PREFIX")
    folders = [Path("/etc/conda"), Path("/var/lib/conda"), Path(sys.base_prefix)]
    folders += map(Path, filter(None, map(environment.get, roots)))
    if program := environment.get("CONDA_EXE"):
        folders.append(Path(program).parent.parent)
    folders += (Path(environment.get("XDG_CONFIG_HOME") or home / ".config", "conda"), home)
    folders.append(home / ".conda")
    files = [folder / name for folder in folders for name in (".condarc", "condarc", ".mambarc")]
    files += (file for folder in folders for file in _files_in(folder / "condarc.d"))
    return [*files, *map(Path, filter(None, map(environment.get, ("CONDARC", "MAMBARC"))))]


def _files_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _text_of(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            return file.read_text(errors="replace")
    return ""


def _certificates_in(place: Path) -> list[str]:
    """Returns the certificates in a file or folder, without any private key that is beside them."""
    texts = map(_text_of, _files_in(place) or [place])
    return [each for text in texts for each in _CERTIFICATE.findall(text) if _is_intact(each)]


@cache
def _is_intact(certificate: str) -> bool:
    """Says whether OpenSSL can read a certificate. One that it cannot would spoil a bundle."""
    with suppress(ssl.SSLError):
        _scratch_context().load_verify_locations(cadata=certificate)
        return True
    return False


@cache
def _scratch_context() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
