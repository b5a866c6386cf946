"""The scripts of ci/release, called as the workflow calls them, on a project made by `init`."""

import functools
import json
import os
import shutil
import sys
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import CHECKOUT, members_of
from support.processes import run
from support.releases import checked_manifest, commit_all, install_from_index

PYTHON = Host.current().python_version
VARIABLES = {
    "PYTHON": sys.executable,
    "JAXLIB_BUILDER_PYTHON_VERSION": PYTHON,
    "JAXLIB_BUILDER_ACCELERATORS": "cpu,cuda12",
    "JAXLIB_BUILDER_CUDA_COMPUTE_CAPABILITIES": "sm_90",  # As in the tutorial, for its cache hits.
    "JAXLIB_BUILDER_WHEEL_TYPE": "custom",
    "JAXLIB_BUILDER_WHEEL_VERSION_SUFFIX": "",
}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The release folder and the job's summary."""
    root = tmp_path_factory.mktemp("job").resolve() / "my-kernels"
    builder = (sys.executable, CHECKOUT / "build")
    run(*builder, "init", root)
    commit_all(root)

    def script(name, *arguments):
        path = CHECKOUT / "ci" / "release" / name
        return run(path, *arguments, cwd=root, env=os.environ | VARIABLES).stdout

    try:
        (line,) = script("list-cells").splitlines()
        for cell in json.loads(line):
            # The CUDA cell's smoke test has the CPU wheel in it too.
            quicker = ["--no_smoke"] if cell["accelerator"] == "cpu" else []
            script("build-cell", cell["name"], *cell["arguments"], *quicker)
    finally:
        run(*builder, "bazel", "clean", "--expunge", cwd=root)  # Also stops the server.
        shutil.rmtree(state_dir_of(root, Host.current()))
    # As on another machine, nothing of the builds is left but their folders.
    return root / "dist" / "release", script("merge-cells")


def test_the_folder_and_its_summary(job):
    folder, summary = job
    manifest = checked_manifest(folder)
    cells = [(cell["name"], cell["smoke_tested"]) for cell in manifest["cells"]]
    assert cells == [(f"cpu-py{PYTHON}", False), (f"cuda12-py{PYTHON}", True)]
    assert manifest["version"].endswith("+" + manifest["commit"].lstrip("0")[:9])
    assert {"clang", "cuda"} < {each["name"] for each in manifest["cells"][1]["toolchains"]}
    assert len(manifest["files"]) == 3
    for file in manifest["files"]:
        assert f"| `{file['name']}` |" in summary
    with tarfile.open(folder / f"my_kernels-{manifest['version']}.tar.gz") as sdist:
        assert f"my_kernels-{manifest['version']}/BUILD.bazel" in sdist.getnames()


def test_the_bills_name_what_is_linked_in(job):
    def names(bill):
        return {component["name"] for component in json.loads(bill)["components"]}

    folder, _ = job
    cpu, cuda = (
        names(next(text for name, text in members_of(wheel).items() if ".dist-info/sboms/" in name))
        for wheel in sorted(folder.glob("*.whl"))
    )
    assert {"gcc_runtime", "xla_ffi", "libc.so.6"} <= cpu & cuda
    assert "cuda" in cuda - cpu
    assert cpu | cuda < names((folder / "sbom.cdx.json").read_bytes())


def test_pip_installs_from_the_index_on_a_static_server(job, tmp_path):
    folder, _ = job
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/simple"
        installed = install_from_index(url, tmp_path, "my-kernels", "my-kernels-cuda12")
        server.shutdown()
    version = checked_manifest(folder)["version"]
    assert installed == [f"my_kernels-{version}", f"my_kernels_cuda12-{version}"]
