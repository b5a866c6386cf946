"""A workspace with the real rules and toolchains, and kernels that compile in no time."""

import re
import shutil
import uuid
from contextlib import contextmanager

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import copy_checkout
from support.clone import Clone

CPU = ["small/first.cc", "small/second.cc"]
DEVICE, HOST = GPU = ["small/device.cu", "small/host.cc"]

_BUILD = """\
load("@jaxlib_builder//toolchains:defs.bzl", "gpu_library", "kernel_extension", "kernel_wheel")

cc_library(
    name = "cpu",
    srcs = [
        "first.cc",
        "second.cc",
    ],
    deps = ["//plugins/runtime:registry"],
)

gpu_library(
    name = "gpu",
    srcs = [
        "device.cu",
        "host.cc",
    ],
    deps = [
        "//plugins/runtime:registry",
        "//plugins/runtime:vendor",
    ],
)

[(
    kernel_extension(
        name = backend + "_extension",
        deps = [
            ":cpu" if backend == "cpu" else ":gpu",
            "//plugins/runtime:module",
        ],
        gpu = None if backend == "cpu" else backend,
    ),
    kernel_wheel(
        name = backend + "_wheel",
        srcs = ["small_kernels/__init__.py"] if backend == "cpu" else [],
        extension = backend + "_extension",
        project = "pyproject.toml",
    ),
) for backend in ("cpu", "cuda", "rocm")]
"""
_PROJECT = """\
[project]
name = "small-kernels"
version = "1.0"
dependencies = ["jaxlib>=0.6.2"]
"""
_DEVICE = """\
__global__ void Fill(int* out) { *out = 1; }
void Launch(int* out) { Fill<<<1, 1>>>(out); }
"""
# A wheel needs one. This is never called, and spares the seconds that XLA's C++ header takes.
HANDLER = """\
#include "plugins/runtime/registry.h"
static const bool kAdded = (jaxlib_builder::AddHandler({"none", "cpu", nullptr}), true);
"""
_FILES = {
    "small/BUILD.bazel": _BUILD,
    "small/pyproject.toml": _PROJECT,
    "small/small_kernels/__init__.py": "",
    CPU[0]: "int First() { return 1; }\n",
    CPU[1]: HANDLER + "int Second() { return 2; }\n",
    DEVICE: _DEVICE,
    HOST: HANDLER
    + "void Launch(int*);\n[[gnu::used, gnu::retain]] void Call(int* out) { Launch(out); }\n",
}


def make_small(root):
    """Points a copy of this repository at the small kernels."""
    for name, text in _FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    table = (root / "pyproject.toml").read_text().replace('"//plugins:', '"//small:')
    table = re.sub(r"(?m)^project = .*", 'project = "small/pyproject.toml"', table)
    (root / "pyproject.toml").write_text(table)


def small_clone(folder):
    clone = Clone(copy_checkout(folder.resolve() / "clone"))
    make_small(clone.root)
    return disposed(clone)


@contextmanager
def disposed(clone):
    try:
        yield clone
    finally:
        clone.bazel("clean", "--expunge")  # Also stops the server.
        shutil.rmtree(state_dir_of(clone.root, Host.current()))


def touched_up(clone, source=CPU[0]):
    """An edit that changes the object file, and that no cache has seen."""
    return clone.edited(
        source, lambda text: f"{text}int Edit{uuid.uuid4().hex}() {{ return 0; }}\n"
    )
