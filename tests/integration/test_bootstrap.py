"""`python build`, on a checkout whose only dependency is a wheel in a local folder."""

import json
import os
import shutil
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from jaxlib_builder.settings.host import Host
from support import CHECKOUT, snapshot, write_zip
from support.mirror import make_certificates, serving
from support.processes import eventually, run, running, start

TOOL = """
import json, sys, dependency
def main():
    print(json.dumps([dependency.version, sys.prefix, sys.argv[1:]]))
"""


class Checkout:
    def __init__(self, folder):
        self.root, self.home = folder / "a checkout", folder / "home"
        shutil.copytree(CHECKOUT / "build", self.root / "build")
        network = "jaxlib_builder/system/network"
        shutil.copytree(CHECKOUT / network, self.root / network)
        (self.root / "jaxlib_builder" / "__init__.py").touch()
        (self.root / "jaxlib_builder" / "cli.py").write_text(TOOL)
        for version in (1, 2):
            info = f"dependency-{version}.dist-info"
            members = {
                "dependency.py": f"version = {version}",
                f"{info}/METADATA": f"Metadata-Version: 2.1\nName: dependency\nVersion: {version}",
                f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{info}/RECORD": "",
            }
            write_zip(folder / f"dependency-{version}-py3-none-any.whl", members)
        self.home.mkdir()
        self.environment = {
            "HOME": str(self.home),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": str(folder),
            "JAXLIB_BUILDER_CACHE_DIR": str(folder / "the cache"),
        }
        self.require("dependency==1")

    def require(self, requirement):
        (self.root / "pyproject.toml").write_text(f'project.dependencies = ["{requirement}"]')

    def run(self, *arguments, status=0, **variables):
        environment = {**self.environment, **variables}
        return run(
            sys.executable, "build", *arguments, cwd=self.root, env=environment, status=status
        )


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_sets_up_once_and_again_when_the_dependencies_change(checkout):
    with ThreadPoolExecutor(2) as pool:
        racing = list(pool.map(checkout.run, ["a b", "$c"]))
    assert sum("Setting up" in done.stderr for done in racing) == 1
    assert [json.loads(done.stdout)[2] for done in racing] == [["a b"], ["$c"]]
    assert checkout.run().stderr == ""

    checkout.require("dependency==2")
    assert json.loads(checkout.run().stdout)[0] == 2


def test_the_users_environment_is_neither_used_nor_changed(checkout, tmp_path):
    (tmp_path / "shadow").mkdir()
    (tmp_path / "shadow" / "dependency.py").write_text("version = 'shadowed'")
    target = str(checkout.home / "target")
    done = checkout.run(PYTHONPATH=str(tmp_path / "shadow"), PIP_USER="1", PIP_TARGET=target)
    version, prefix, _ = json.loads(done.stdout)
    assert version == 1
    assert prefix.startswith(str(tmp_path / "the cache"))
    assert snapshot(checkout.home) == {}
    assert sorted(os.listdir(checkout.root)) == ["build", "jaxlib_builder", "pyproject.toml"]  # noqa: PTH208


def test_a_company_index_is_trusted_once_conda_is_told_of_it(checkout, tmp_path, monkeypatch):
    authority, certificate = make_certificates(tmp_path)
    (tmp_path / "pins.txt").write_text("dependency==2\n")
    with serving(monkeypatch, certificate) as index:
        index.files = {path.name: path.read_bytes() for path in tmp_path.glob("*.whl")}
        company = {"PIP_FIND_LINKS": f"{index.url}/", "PIP_RETRIES": "0"}
        company["PIP_CONSTRAINT"] = str(tmp_path / "pins.txt")
        said = checkout.run(status=1, **company).stderr
        assert "certificate is not trusted" in said
        assert "set SSL_CERT_FILE" in said
        (checkout.home / ".condarc").write_text(f"ssl_verify: {authority}\n")
        assert json.loads(checkout.run(**company).stdout)[0] == 1


def test_a_failed_install_is_reported_and_tried_again(checkout):
    done = checkout.run("--json", status=1, PIP_FIND_LINKS="")
    assert "pip could not install" in json.loads(done.stdout)["error"]
    assert "dependency==1" in done.stderr
    assert json.loads(checkout.run().stdout)[0] == 1


@pytest.mark.parametrize(
    "variables", [{}, {"XDG_CACHE_HOME": "/x"}, {"JAXLIB_BUILDER_CACHE_DIR": "~/y"}]
)
def test_it_and_the_tool_agree_on_the_cache_folder(monkeypatch, variables):
    for name in ("XDG_CACHE_HOME", "JAXLIB_BUILDER_CACHE_DIR"):
        monkeypatch.setenv(name, variables.get(name, ""))
    code = "import runpy; print(runpy.run_path('build/__main__.py')['cache_dir']())"
    assert run(sys.executable, "-c", code, cwd=CHECKOUT).stdout.strip() == str(
        Host.current().cache_dir
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_setup_leaves_no_pip_and_is_done_again(checkout, stop):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        links = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        environment = checkout.environment | {"PIP_FIND_LINKS": links, "PIP_TIMEOUT": "300"}
        with start(sys.executable, checkout.root / "build", env=environment) as setup:
            silent.settimeout(120)
            with silent.accept()[0]:
                setup.send_signal(stop)
                said = setup.stderr.read()
                eventually(lambda: not running(environment["JAXLIB_BUILDER_CACHE_DIR"]))
    assert setup.returncode == (-stop if stop == signal.SIGKILL else 130)
    assert ("Interrupted" in said) == (stop != signal.SIGKILL)
    run(sys.executable, checkout.root / "build", env=checkout.environment)


def test_a_home_that_cannot_be_written_is_told_the_way_out(checkout):
    environment = checkout.environment | {"HOME": "/proc/nobody", "JAXLIB_BUILDER_CACHE_DIR": ""}
    done = run(sys.executable, checkout.root / "build", env=environment, status=1)
    assert "Set JAXLIB_BUILDER_CACHE_DIR" in done.stderr
