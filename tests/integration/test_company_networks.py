"""Downloads behind a company's certificates, rate limits, pip settings and file mirrors."""

import base64
import dataclasses
import json
import os
import sys
import time
from email.utils import formatdate
from pathlib import Path

import pytest

from jaxlib_builder.errors import BuilderError
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.libraries.solve import lock_libraries
from jaxlib_builder.store.store import Store
from jaxlib_builder.verify.venv import Venv
from support.mirror import FILES, LOCK, PACKAGE, PINS, WHEEL, answer, make_certificates, serving

_, SHA256, SIZE = PINS[PACKAGE]
RECORD = {"name": "tool", "version": "1", "build": "0", "build_number": 0, "depends": []}
RECORD |= {"sha256": SHA256, "size": SIZE, "subdir": "linux-64"}
INDEX = json.dumps({"packages": {PACKAGE: RECORD}}).encode()


def ignore(_):
    pass


def conda_package(_):
    Store(Host.current()).ensure(dataclasses.replace(LOCK, pypi=()), ignore)


def locked_wheel(_):
    Store(Host.current()).ensure(dataclasses.replace(LOCK, conda=(), links={}), ignore)


def solving(folder):
    lock_libraries(folder, {"tool": "*"}, Host.current(), ignore)


def environment_of_tests(folder):
    venv = Venv(folder / "venv", ignore)
    venv.create(Path(sys.executable))
    venv.install("headers")
    assert (venv.site_packages / "headers" / "a.h").is_file()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("SSL_", "CONDA", "MAMBA", "XDG_")) or name.endswith("_CA_BUNDLE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("JAXLIB_BUILDER_CACHE_DIR", str(tmp_path / "cache"))


def as_mirror(server, monkeypatch):
    server.files["repodata.json"] = INDEX
    monkeypatch.setenv("JAXLIB_BUILDER_CONDA_MIRROR", server.url)
    return server


@pytest.fixture
def mirror(monkeypatch):
    with serving(monkeypatch) as server:
        yield as_mirror(server, monkeypatch)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.mark.parametrize(
    ("fetch", "variable"),
    [
        (conda_package, "PIP_CERT"),
        (solving, "REQUESTS_CA_BUNDLE"),
        (locked_wheel, "CONDA_SSL_VERIFY"),
        (environment_of_tests, "CONDA_SSL_VERIFY"),
    ],
)
def test_a_certificate_is_refused_by_name_until_any_tool_is_given_its_authority(
    certificates, tmp_path, monkeypatch, fetch, variable
):
    authority, certificate = certificates
    with serving(monkeypatch, certificate) as server:
        as_mirror(server, monkeypatch)
        monkeypatch.setenv("PIP_RETRIES", "0")
        monkeypatch.setenv("CONDA_SSL_VERIFY", "false")
        monkeypatch.setenv("CURL_CA_BUNDLE", str(tmp_path / "gone.pem"))
        with pytest.raises(BuilderError) as raised:
            fetch(tmp_path)
        assert "certificate is not trusted" in raised.value.message + raised.value.advice
        assert "set SSL_CERT_FILE" in raised.value.advice
        assert f"CURL_CA_BUNDLE names {tmp_path}/gone.pem" in raised.value.advice
        assert server.requests == []

        monkeypatch.setenv(variable, str(authority))
        fetch(tmp_path)
    assert "SSL_CERT_FILE" not in os.environ


@pytest.mark.parametrize(
    ("fetch", "status", "as_date"),
    [(conda_package, 429, False), (conda_package, 503, True), (locked_wheel, 429, False)],
)
def test_no_request_comes_before_the_time_in_retry_after(mirror, tmp_path, fetch, status, as_date):
    times = []

    def refuse_the_first(request):
        times.append(time.monotonic())
        pause = formatdate(time.time() + 3, usegmt=True) if as_date else "1"
        return len(times) == 1 and answer(request, status, Retry_After=pause)

    mirror.refuses = refuse_the_first
    fetch(tmp_path)
    assert times[1] - times[0] >= 1


def test_solving_waits_as_the_server_asks(mirror, tmp_path, monkeypatch):
    pauses, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda s: pauses.append(s) if s > 1 else sleep(s))
    mirror.refuses = lambda request: not pauses and answer(request, 429, Retry_After="40")
    solving(tmp_path)
    assert pauses == [40]


@pytest.mark.parametrize("fetch", [conda_package, solving])
def test_a_pause_over_the_cap_is_named_and_not_waited_for(mirror, tmp_path, fetch):
    mirror.refuses = lambda request: answer(request, 429, Retry_After="3600")
    with pytest.raises(BuilderError, match="asks for a pause of 3600 s"):
        fetch(tmp_path)


@pytest.mark.parametrize("place", ["url", "netrc"])
def test_a_password_goes_to_the_mirror_and_to_no_other_server(mirror, tmp_path, monkeypatch, place):
    if place == "url":
        monkeypatch.setenv("JAXLIB_BUILDER_CONDA_MIRROR", mirror.url.replace("//", "//me:a%40b@"))
    else:
        (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password a@b\n")
    seen = []

    def redirect(request):
        seen.append(request.headers["Authorization"])
        return len(seen) < 3 and answer(request, 302, Location=next(places))

    with serving(monkeypatch) as other:
        elsewhere = other.url.replace("127.0.0.1", "localhost")
        places = iter((f"/moved/{PACKAGE}", f"{elsewhere}/{PACKAGE}"))
        mirror.refuses = other.refuses = redirect
        conda_package(tmp_path)
    login = f"Basic {base64.b64encode(b'me:a@b').decode()}"
    assert seen == [login, login, None]


def test_only_pips_index_settings_bear_on_a_locked_wheel(mirror, tmp_path, monkeypatch):
    (pins := tmp_path / "pins.txt").write_text("headers==2\n")
    (config := tmp_path / "pip.conf").write_text(
        f"[global]\nindex-url = {mirror.url}\nconstraint = {pins}\nno-binary = :all:\n"
        f"[download]\nrequirement = {pins}\nuploaded-prior-to = 2001-01-01\n"
    )
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(config))
    for name in ("PIP_CONSTRAINT", "UV_CONSTRAINT", "PIP_PYTHON"):
        monkeypatch.setenv(name, str(pins))
    for name in ("PIP_REQUIRE_VIRTUALENV", "PIP_USER"):
        monkeypatch.setenv(name, "1")
    locked_wheel(tmp_path)


def test_pips_settings_cannot_divert_an_install_from_its_environment(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_USER", "1")
    monkeypatch.setenv("PIP_TARGET", str(tmp_path / "target"))
    environment_of_tests(tmp_path)


@pytest.mark.parametrize("form", [Path.as_uri, str])
def test_a_folder_serves_as_a_mirror(mirror, tmp_path, monkeypatch, form):
    folder = tmp_path / "a mirror"
    files = {
        f"conda-forge/linux-64/{PACKAGE}": FILES[PACKAGE],
        "conda-forge/linux-64/repodata.json": INDEX,
        "conda-forge/noarch/repodata.json": b"{}",
        f"simple/headers/{WHEEL}": FILES[WHEEL],
        "simple/headers/index.html": f'<a href="{WHEEL}">{WHEEL}</a>'.encode(),
    }
    monkeypatch.setenv("JAXLIB_BUILDER_CONDA_MIRROR", form(folder))
    monkeypatch.setenv("PIP_INDEX_URL", (folder / "simple").as_uri())
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    Store(Host.current()).ensure(LOCK, ignore)
    solving(tmp_path)
    assert mirror.requests == []
