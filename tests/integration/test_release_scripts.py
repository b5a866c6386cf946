"""The scripts of ci/release, called as the workflow calls them, on a project made by `init`.

The project has one more handler, which crashes, for the tests of the release's debug symbols.
"""

import functools
import json
import os
import re
import shutil
import sys
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import BOTH, CHECKOUT, members_of
from support.debugging import backtrace, debug_sections, device_code, library_in, machine_code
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
CRASHING_HANDLER = """\
#include "plugins/runtime/registry.h"
#include "xla/ffi/api/ffi.h"

static int* volatile nowhere;

[[gnu::noinline]] static xla::ffi::Error Crash(xla::ffi::Result<xla::ffi::AnyBuffer>) {
  *nowhere = 1;
  return xla::ffi::Error::Success();
}

JAXLIB_BUILDER_HANDLER("crash", "cpu", Crash, xla::ffi::Ffi::Bind().Ret<xla::ffi::AnyBuffer>());
"""
CRASH = """
import jax, my_kernels
crash = my_kernels._loader.target("crash")
jax.ffi.ffi_call(crash, jax.ShapeDtypeStruct((1,), "float32"))().item()
"""
AT_ITS_LINE = r"(?m)^#0 .*Crash .* at (\./)?kernels/crash\.cc:7$"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The release folder and the job's summary. dist/ also gets a plain and an editable build."""
    root = tmp_path_factory.mktemp("job").resolve() / "my-kernels"
    builder = (sys.executable, CHECKOUT / "build")
    run(*builder, "init", root)
    (root / "kernels" / "crash.cc").write_text(CRASHING_HANDLER)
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
        run(*builder, BOTH, "--cuda_compute_capabilities=sm_90", cwd=root)
        run(*builder, "--editable", cwd=root)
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


def test_gdb_finds_the_line_of_a_crash_in_the_separate_symbols(job, tmp_path):
    folder, _ = job
    install_from_index((folder / "simple").as_uri(), tmp_path, "my-kernels")
    assert debug_sections((tmp_path / "my_kernels" / "_libkernels.so").read_bytes()) == {}
    assert re.search(AT_ITS_LINE, backtrace(CRASH, tmp_path, symbols=folder / "symbols"))


def test_an_editable_library_holds_its_symbols(job):
    library = job[0].parent / "my_kernels" / "my_kernels" / "_libkernels.so"
    assert b"crash.cc" in b"".join(debug_sections(library.read_bytes()).values())


def test_symbols_leave_the_machine_code_as_it_is(job, tmp_path):
    folder, _ = job
    cpu, cuda = map(library_in, sorted(folder.glob("*.whl")))
    plain_cpu, plain_cuda = map(library_in, sorted(folder.parent.glob("*.whl")))
    assert machine_code(cpu) == machine_code(plain_cpu) != {}
    kernels, plain_kernels = (device_code(each, tmp_path) for each in (cuda, plain_cuda))
    assert list(map(machine_code, kernels)) == list(map(machine_code, plain_kernels)) != []
    assert not (folder.parent / "symbols").exists()


def test_symbols_and_device_lines_hold_nothing_of_this_machine(job, tmp_path):
    folder, _ = job
    files = [path.read_bytes() for path in folder.glob("symbols/buildid/*/debuginfo")]
    assert len(files) == 2
    kernels = device_code(library_in(max(folder.glob("*.whl"))), tmp_path)
    lines = b"".join(debug_sections(each).get(".debug_line", b"") for each in kernels)
    # After a file's name come the number of its folder, its time of last change and its size.
    assert re.search(rb"(?s)softsign\.h\0.\0\0", lines)
    text = b"".join(part for each in (*files, *kernels) for part in debug_sections(each).values())
    for local in (folder.parents[1], Host.current().cache_dir, "/execroot/"):
        assert not text.count(os.fsencode(local))
