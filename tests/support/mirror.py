"""A conda channel and a Python index on loopback that hold one tiny toolchain, and can fail."""

import hashlib
import io
import os
import ssl
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jaxlib_builder.store.locks import CondaPackage, Lock, PypiWheel
from support import write_zip
from support.processes import run


def conda_archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name in ("info/index.json", "info/licenses/COPYING", "share/abc123/tool", "bin/cc"):
            member = tarfile.TarInfo(name)
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.encode()))
    return buffer.getvalue()


def wheel_archive():
    members = {
        "headers/a.h": "a",
        "headers-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: headers\nVersion: 1\n",
        "headers-1.dist-info/WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any\n",
        "headers-1.dist-info/RECORD": "",
    }
    return write_zip(io.BytesIO(), members).getvalue()


PACKAGE, WHEEL = "tool-1-0.tar.bz2", "headers-1-py3-none-any.whl"
FILES = {PACKAGE: conda_archive(), WHEEL: wheel_archive()}
PINS = {name: (name, hashlib.sha256(data).hexdigest(), len(data)) for name, data in FILES.items()}
LOCK = Lock(
    "tool",
    "1",
    conda=(CondaPackage(*PINS[PACKAGE], "conda-forge", "linux-64"),),
    pypi=(PypiWheel(*PINS[WHEEL], members="headers/*"),),
    links={"stable": "share/*"},
)


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        self.server.requests.append(name)
        if self.server.refuses(self):
            return None
        listing = "".join(f'<a href="/{file}">{file}</a>' for file in self.server.files)
        body = self.server.files.get(name) if name else listing.encode()
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "application/octet-stream" if name else "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        fault = self.server.faults.pop(0) if self.server.faults else None
        self.wfile.write(body[:20] if fault else body)
        if fault == "stall":
            self.server.closing.wait(10)
        return None

    def log_message(self, *_):
        pass


def answer(request, status, **headers):
    request.send_response(status)
    for name, value in {**headers, "Content-Length": "0"}.items():
        request.send_header(name.replace("_", "-"), value)
    request.end_headers()
    return True


def make_certificates(folder):
    """Returns a new authority's certificate, and a file with a loopback server's and its key."""
    authority, server, key = (folder / f"{name}.pem" for name in ("authority", "server", "key"))
    new = ("openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "rsa:2048")
    may_sign = ("-addext", "keyUsage=critical,keyCertSign")
    run(*new, "-subj", "/CN=Company", *may_sign, "-keyout", key, "-out", authority)
    signed = ("-subj", "/CN=Mirror", "-CA", authority, "-CAkey", key, "-keyout", "-")
    uses = ("-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")
    server.write_text(run(*new, *signed, *uses).stdout)
    return authority, server


@contextmanager
def serving(monkeypatch, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.requests, server.faults = dict(FILES), [], []
        server.closing = threading.Event()
        server.refuses = lambda _: False
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
