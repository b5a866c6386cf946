"""Asks a remote cache or executor for a sign of life."""

import socket
from contextlib import suppress

from jaxlib_builder.bazel.cache.remote import address_of

_SECONDS_TO_ANSWER = 4
SILENT = f"gives no answer in {_SECONDS_TO_ANSWER} s"

# Any server answers these, if only to refuse. They hold no credentials and name no entry.
_HTTP_GREETING = b"OPTIONS * HTTP/1.0\r\n\r\n"
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])


def fault_of(url: str) -> str | None:
    """What is wrong with a service, if it cannot be reached or is silent."""
    import ssl

    try:
        scheme, host, port = address_of(url)
        if scheme == "unix":
            connection = socket.socket(socket.AF_UNIX)
        else:
            connection = socket.create_connection((host, port), _SECONDS_TO_ANSWER)
        # A refused handshake is an answer too. Whom to trust is for Bazel to judge.
        with connection, suppress(ssl.SSLError, ConnectionResetError):
            connection.settimeout(_SECONDS_TO_ANSWER)
            if scheme == "unix":
                connection.connect(host)
            if scheme in ("https", "grpcs"):
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.wrap_socket(connection, server_hostname=host).close()
            else:
                connection.sendall(_HTTP_GREETING if scheme == "http" else _HTTP2_GREETING)
                connection.recv(4096)
    except TimeoutError:
        return SILENT
    except OSError as error:
        return f"cannot be reached: {error.strerror or error}"
    except ValueError:
        pass  # A form of address that only Bazel knows.
    return None
