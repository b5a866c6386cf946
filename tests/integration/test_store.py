"""The store, filled by py-rattler and pip from a server on loopback."""

import dataclasses
import hashlib
import io
import os
import re
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.events import StepAdvanced
from jaxlib_builder.provision import conda
from jaxlib_builder.provision.locks import CondaPackage, Lock, PypiWheel
from jaxlib_builder.provision.store import Store
from jaxlib_builder.settings.host import Host
from support import write_zip
from support.clone import run, toolchain


def conda_archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name in ("info/index.json", "info/licenses/COPYING", "share/abc123/tool"):
            member = tarfile.TarInfo(name)
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.encode()))
    return buffer.getvalue()


def wheel_archive():
    members = {
        "headers/a.h": "a",
        "headers-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: headers\nVersion: 1\n",
        "headers-1.dist-info/WHEEL": "Wheel-Version: 1.0\nTag: py3-none-any\n",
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
        body = self.server.files.get(name) if name else f'<a href="/{WHEEL}">{WHEEL}</a>'.encode()
        if body is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "application/zip" if name else "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        fault = self.server.faults.pop(0) if self.server.faults else None
        self.wfile.write(body[:20] if fault else body)
        if fault == "stall":
            self.server.closing.wait(10)
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.requests, server.faults = dict(FILES), [], []
        server.closing = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.startswith("PIP_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", server.url)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def store(mirror, tmp_path):
    return Store(dataclasses.replace(Host.current(), cache_dir=tmp_path, conda_mirror=mirror.url))


def ensure(store, lock=LOCK):
    return store.ensure(lock, lambda _: None)


def test_installs_once_with_progress(store, mirror):
    events = []
    folder = store.ensure(LOCK, events.append)
    assert (folder / "stable" / "tool").read_text() == "share/abc123/tool"
    assert (folder / "licenses" / "tool" / "COPYING").is_file()
    assert [path.name for path in (folder / "site-packages").iterdir()] == ["headers"]
    total = sum(map(len, FILES.values()))
    assert StepAdvanced(total, total, "bytes") in events

    mirror.requests.clear()
    assert ensure(store) == folder
    assert ensure(store, dataclasses.replace(LOCK, version="2")) != folder
    assert mirror.requests == []


@pytest.mark.parametrize("name", FILES)
def test_a_wrong_hash_installs_nothing_and_the_next_run_works(store, mirror, name):
    mirror.files[name] = FILES[name] + b"\0"
    with pytest.raises(BuilderError, match=name) as raised:
        ensure(store)
    assert PINS[name][1] in raised.value.message + raised.value.details
    assert [path for path in store.path_of(LOCK).parent.iterdir() if path.is_dir()] == []
    mirror.files[name] = FILES[name]
    ensure(store)
    assert store.has(LOCK)


@pytest.mark.parametrize("fault", ["cut", "stall"])
def test_a_broken_transfer_is_retried(store, mirror, monkeypatch, fault):
    monkeypatch.setattr(conda, "_SECONDS_OF_SILENCE", 0.5)
    mirror.faults.append(fault)
    ensure(store)
    assert mirror.requests.count(PACKAGE) == 2


def test_a_missing_package_is_named_without_the_mirrors_password(store, mirror):
    del mirror.files[PACKAGE]
    url = mirror.url.replace("//", "//user:secret@")
    with pytest.raises(BuilderError, match=PACKAGE) as raised:
        ensure(Store(dataclasses.replace(store.host, conda_mirror=url)))
    assert "404" in raised.value.details
    assert "secret" not in raised.value.details


def test_concurrent_installs_download_once(store, mirror):
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(ensure, [store] * 3)) == {store.path_of(LOCK)}
    assert mirror.requests.count(PACKAGE) == mirror.requests.count(WHEEL) == 1


def test_what_a_killed_run_or_a_bad_disk_left_is_replaced(store, tmp_path):
    folder = ensure(store)
    folder.rename(f"{folder}.partial")
    next(tmp_path.glob(f"downloads/*/{PACKAGE}")).write_text("rotten")
    assert (ensure(store) / "stable" / "tool").is_file()
    assert [path for path in folder.parent.iterdir() if path.is_dir()] == [folder]


@pytest.mark.parametrize(
    ("name", "programs"),
    [
        ("bazel", ["bin/bazel-real", "install_base/linux-sandbox", "lib/jvm/lib/server/libjvm.so"]),
        ("clang", ["bin/clang", "bin/ld.lld", "bin/llvm-ar"]),
        ("cuda", ["bin/nvcc", "bin/cudafe++", "bin/fatbinary", "bin/ptxas", "nvvm/bin/cicc"]),
    ],
)
def test_the_locked_programs_take_only_glibc_from_the_machine(name, programs):
    folder = toolchain(name)
    listing = run("ldd", *((folder / program).resolve() for program in programs)).stdout
    found = re.findall(r"(\S+)\.so\S* => (.*)", listing)
    outside = {library for library, place in found if not place.startswith(str(folder))}
    assert outside <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}
