"""A project with its own bindings and conda-forge libraries, built for aarch64 and run in qemu."""

import json
import shutil
import sys
import zipfile

import pytest

from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.locks import find_lock
from jaxlib_builder.store.store import Store
from jaxlib_builder.targets.platform import LINUX_AARCH64
from support import CHECKOUT
from support.clone import InstalledProject
from support.debian import debian_tree
from support.processes import run
from support.projects import write_files, write_workspace
from support.small import disposed

_BUILD = """\
load("@jaxlib_builder//toolchains:defs.bzl", "ctypes_library", "kernel_wheels", "python_extension")

python_extension(
    name = "text",
    srcs = ["text.cc"],
    module = "splines.inner._text",
    deps = [
        "@jaxlib_builder//libs:nanobind",
        "@libraries//:fmt",
    ],
)

ctypes_library(
    name = "sums",
    srcs = ["sums.c"],
    path = "splines/libsums.so",
    deps = ["@libraries//:zlib"] + select({
        "@platforms//cpu:aarch64": [],
        "//conditions:default": ["@jaxlib_builder//libs:openmp"],
    }),
)

kernel_wheels(name = "wheel", extensions = [":sums", ":text"], project = "pyproject.toml")
"""
# fmt is a shared C++ library, so the wheel carries it and the C++ runtime that it throws with.
_TEXT = """\
#include <fmt/format.h>
#include <nanobind/nanobind.h>

NB_MODULE(_text, m) {
  m.def("format", [](const char* pattern, double value) {
    return nanobind::str(fmt::format(fmt::runtime(pattern), value).c_str());
  });
}
"""
_FILES = {
    ".bazelrc": "try-import %workspace%/.jax_configure.bazelrc\n",
    "BUILD.bazel": _BUILD,
    "WORKSPACE": 'load("@jaxlib_builder//toolchains:defs.bzl", "kernel_toolchains")\n'
    "kernel_toolchains()\n",
    "splines/__init__.py": "",
    "splines/inner/__init__.py": "",
    "sums.c": '#include <zlib.h>\nint Sum(void) { return adler32(1, (Bytef*)"abc", 3); }\n',
    "text.cc": _TEXT,
}
_USES_IT = """\
import ctypes, platform
from splines.inner import _text
print(platform.machine(), ctypes.CDLL("splines/libsums.so").Sum(), _text.format("{:.2f}", 0.5))
try:
    _text.format("{:q}", 0.5)
except RuntimeError:
    print("raised")
"""


def for_aarch64(name, version=None):
    lock = find_lock(name, version, platform=LINUX_AARCH64)
    return Store(Host.current()).ensure(lock, lambda _: None)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("cross").resolve() / "project"
    write_workspace(root, workspace='[tool.jaxlib-builder.libraries]\nfmt = "*"\nzlib = "*"')
    shutil.copy(CHECKOUT / ".bazelversion", write_files(root, _FILES))
    with disposed(InstalledProject(root)) as project:
        (wheel,) = project.build("--target_cpu=aarch64", "--python_version=3.12")["wheels"]
    return root, wheel["path"]


def test_the_lock_covers_both_cpus(built):
    lock = json.loads((built[0] / "jaxlib-builder.lock").read_text())
    assert {each["subdir"] for each in lock["packages"]} <= {"linux-64", "noarch"}
    assert "linux-aarch64" in {each["subdir"] for each in lock["platforms"]["linux-aarch64"]}


def test_the_wheel_is_a_manylinux_one_for_aarch64(built):
    assert "-cp312-cp312-manylinux_" in built[1]
    assert built[1].endswith("_aarch64.whl")
    run(sys.executable, "-m", "jaxlib_builder", "verify", "--strict", built[1])


def test_an_aarch64_python_calls_the_bindings_and_the_libraries(built, tmp_path):
    with zipfile.ZipFile(built[1]) as wheel:
        wheel.extractall(tmp_path)
    assert (tmp_path / "splines/inner/_text.cpython-312-aarch64-linux-gnu.so").is_file()
    qemu = shutil.which("qemu-aarch64") or debian_tree("qemu", "qemu-user") / "bin/qemu-aarch64"
    python, sysroot = for_aarch64("python", "3.12"), for_aarch64("sysroot") / "sysroot"
    libraries = f"LD_LIBRARY_PATH={for_aarch64('system-libraries')}/lib"
    command = (qemu, "-L", sysroot, "-E", libraries, python / "bin/python3.12", "-Bc", _USES_IT)
    said = run(*command, cwd=tmp_path, env={}).stdout
    assert said.split() == ["aarch64", "38600999", "0.50", "raised"]
