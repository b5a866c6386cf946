"""Small Bazel packages, for tests that need no real kernel."""

import shutil
from contextlib import contextmanager

RULES = 'load("//toolchains:defs.bzl", "gpu_library", "kernel_extension", "kernel_wheel")\n'
FILL = "__global__ void Fill(int* out) { *out = 7; }\n"


@contextmanager
def package(clone, name, build, files):
    """Adds //`name` to the clone for a while."""
    folder = clone.root / name
    folder.mkdir()
    try:
        for file, text in {"BUILD.bazel": RULES + build, **files}.items():
            (folder / file).write_text(text)
        yield folder
    finally:
        shutil.rmtree(folder)
