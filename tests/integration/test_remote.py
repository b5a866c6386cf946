"""Remote caches and executors: what they save, and that no failure of theirs fails a build."""

import base64
import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import members_of
from support.servers import casd, free_port, http_cache
from support.small import CPU, small_clone, touched_up

TOKEN = "c2VjcmV0LXRva2Vu=="
LOCAL = "--disk_cache="


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with small_clone(tmp_path_factory.mktemp("small")) as clone:
        clone.build()
        yield clone


@pytest.fixture
def http():
    with http_cache() as server:
        yield server


def warnings_of(stderr):
    return [line for line in stderr.splitlines() if line.lower().startswith("warning")]


def build_an_edit(clone, *flags):
    """The one warning of a build that succeeds."""
    with touched_up(clone):
        done = clone.run("--json", LOCAL, *flags)
    assert CPU[0] in json.loads(done.stdout)["actions"]["compiled"]
    (warning,) = warnings_of(done.stderr)
    return warning


def forget_the_edit(clone):
    """Bazel itself keeps only an action's latest result."""
    with touched_up(clone):
        clone.build(LOCAL)


def test_an_http_cache_is_filled_and_read_and_survives_eviction(small, http):
    flags = (LOCAL, f"--remote_cache={http.url}")
    with touched_up(small):
        assert small.compiled(*flags, "--remote_cache_read_only") == [CPU[0]]
        assert http.seen
        assert not http.entries
    with touched_up(small):
        assert small.compiled(*flags) == [CPU[0]]
        forget_the_edit(small)
        assert small.build(*flags, "--remote_cache_read_only")["actions"]["executed"] == 0
        forget_the_edit(small)
        http.entries = {path: body for path, body in http.entries.items() if "/ac/" in path}
        assert small.compiled(*flags) == [CPU[0]]


@pytest.mark.parametrize("flag", ["--remote_cache=http", "--remote_executor=grpc"])
def test_a_service_that_is_down(small, flag):
    assert "cannot be reached" in build_an_edit(small, f"{flag}://127.0.0.1:{free_port()}")


def test_a_cache_that_refuses_the_credentials(small, http):
    http.status = 401
    assert "401" in build_an_edit(small, f"--remote_cache={http.url}")


@pytest.mark.thorough
def test_a_cache_that_greets_but_hangs_on_requests(small, http):
    http.answering.clear()
    assert "time out" in build_an_edit(small, f"--remote_cache={http.url}")
    assert len(http.seen) <= 6


@pytest.mark.thorough
def test_a_frozen_cache_is_never_asked(small, tmp_path):
    with casd(tmp_path / "cache") as server:
        server.signal(signal.SIGSTOP)
        assert "no answer" in build_an_edit(small, f"--remote_cache={server.url}")


@pytest.mark.thorough
def test_a_server_that_cannot_execute(small, tmp_path):
    with casd(tmp_path / "cache") as server:
        assert "remote executor" in build_an_edit(small, f"--remote_executor={server.url}")


@pytest.mark.parametrize(
    ("service", "fate"),
    [
        ("cache", signal.SIGSTOP),
        ("executor", signal.SIGKILL),
        pytest.param("cache", signal.SIGKILL, marks=pytest.mark.thorough),
        pytest.param("executor", signal.SIGSTOP, marks=pytest.mark.thorough),
    ],
)
def test_a_service_that_fails_during_the_build(small, tmp_path, service, fate):
    with casd(tmp_path / "server", executes=True) as server, touched_up(small):
        flags = (LOCAL, f"--remote_{service}={server.url}", "--bazel_options=--subcommands")
        command = (sys.executable, "build", "--verbose", *flags)
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=small.root, text=True, **pipes) as build:
            assert any("SUBCOMMAND" in line and "Linking" in line for line in build.stderr)
            server.signal(fate)
            # Without help, Bazel waits for minutes or for ever.
            watchdog = threading.Timer(55, server.signal, [signal.SIGKILL])
            watchdog.start()
            rest = build.stderr.read()
            assert watchdog.is_alive()
            watchdog.cancel()
    assert build.returncode == 0, rest
    assert f"warning: The remote {service} at {server.url}" in rest


@pytest.mark.parametrize("way", ["flag", "variable", "option", "url", "helper"])
def test_credentials_reach_the_cache_and_nothing_else(small, http, tmp_path, way):
    header, expected = f"authorization=Bearer {TOKEN}", f"Bearer {TOKEN}"
    helper = tmp_path / "helper"
    helper.write_text(f"#!/bin/sh\necho '{json.dumps({'headers': {'authorization': [expected]}})}'")
    helper.chmod(0o700)
    given = {
        "flag": f"--remote_header={header}",
        "variable": LOCAL,
        "option": f"--bazel_options=--remote_header={header}",
        "url": f"--remote_cache={http.url.replace('//', f'//me:{TOKEN}@')}",
        "helper": f"--credential_helper=127.0.0.1={helper}",
    }[way]
    if way == "url":
        expected = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()
    variables = {"JAXLIB_BUILDER_REMOTE_HEADER": header} if way == "variable" else {}
    events = tmp_path / "events"
    talkative = ("--announce_rc", f"--build_event_json_file={events}")
    flags = [LOCAL, f"--remote_cache={http.url}", given, "--verbose", "--json"]
    flags += [f"--bazel_options={option}" for option in talkative]
    with touched_up(small):
        done = small.run(*flags, env=os.environ | variables)
    assert {headers["authorization"] for headers in http.seen} == {expected}

    state = state_dir_of(small.root, Host.current())
    files = [events, *state.glob("*"), *state.glob("bazel/*"), *small.root.glob(".*")]
    secret = TOKEN.rstrip("=").encode()
    holders = [path for path in files if path.is_file() and secret in path.read_bytes()]
    assert {path.name for path in holders} <= {".jax_configure.bazelrc", "settings.json"}
    assert not any(path.stat().st_mode & 0o077 for path in holders)
    wheel = members_of(json.loads(done.stdout)["wheels"][0]["path"])
    assert secret not in b"".join([done.stdout.encode(), done.stderr.encode(), *wheel.values()])
