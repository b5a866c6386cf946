"""Logins, proxies and odd URLs in the client that downloads conda packages."""

import json
import os

import pytest
import requests

from jaxlib_builder.store.transfer import Client, TransferError
from jaxlib_builder.system.network.logins import with_login
from support.mirror import FILES, PACKAGE, answer, serving


@pytest.fixture(autouse=True)
def _no_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name in ("NETRC", "RATTLER_AUTH_FILE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture
def mirror(monkeypatch):
    with serving(monkeypatch) as server:
        yield server


@pytest.fixture
def proxy(monkeypatch):
    with serving(monkeypatch) as server:
        monkeypatch.setenv("HTTP_PROXY", server.url.replace("//", "//me:secret@"))
        yield server


def download(root):
    assert b"".join(Client().chunks(f"{root}/{PACKAGE}")) == FILES[PACKAGE]


def failure(root):
    with pytest.raises(TransferError) as raised:
        download(root)
    error = raised.value.explained("Failed", "Try again.")
    return f"{error.advice} {error.details}"


def test_a_url_may_hold_what_a_browser_would_escape(mirror):
    download(mirror.url.replace("//", "//me:a[b#c@") + "/our café/feed@local")


@pytest.mark.parametrize(
    ("entry", "path", "header"),
    [
        ({"BearerToken": "abc"}, "/x", "Bearer abc"),
        ({"BasicHTTP": {"username": "a", "password": "b"}}, "/x", "Basic YTpi"),
        ({"CondaToken": "abc"}, "/t/abc/x", None),
        ("nonsense", "/x", None),
    ],
)
@pytest.mark.parametrize("host", ["conda.company.example", "*.company.example"])
def test_a_login_that_serves_for_solving_serves_for_downloading(
    tmp_path, monkeypatch, host, entry, path, header
):
    (file := tmp_path / "logins.json").write_text(json.dumps({host: entry}))
    monkeypatch.setenv("RATTLER_AUTH_FILE", str(file))
    url, login = with_login("https://conda.company.example/x")
    request = requests.Request("GET", url, auth=login).prepare()
    assert (request.path_url, request.headers.get("Authorization")) == (path, header)
    assert with_login("https://other.example/x") == ("https://other.example/x", None)


def test_no_proxy_may_hold_a_range(mirror, proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", ".company.example, 127.0.0.0/8")
    download(mirror.url)
    assert proxy.requests == []


def test_a_proxys_password_does_not_follow_a_redirect_past_the_proxy(mirror, proxy, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "localhost")
    direct = mirror.url.replace("127.0.0.1", "localhost")
    proxy.refuses = lambda request: answer(request, 302, Location=f"{direct}/{PACKAGE}")
    mirror.refuses = lambda got: got.headers["Proxy-Authorization"] and answer(got, 400)
    download(proxy.url)


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "It wants a login"), (407, "The proxy wants a login")]
)
def test_a_refused_login_is_named_and_no_token_is_shown(mirror, status, advice):
    mirror.refuses = lambda request: answer(request, status)
    said = failure(f"{mirror.url}/t/secret")
    assert advice in said
    assert "secret" not in said


def test_no_password_is_shown_from_a_malformed_url(mirror, monkeypatch):
    said = [failure(mirror.url.replace("//", "//127.0.0.1:secret/secret@"))]
    monkeypatch.setenv("HTTP_PROXY", mirror.url.replace("//", "/me:secret@"))
    said.append(failure(mirror.url))
    assert all("malformed" in each and "secret" not in each for each in said)
