"""A small git checkout in JAX's shape, with base wheels, for builds over a prebuilt XLA.

`_dense` and `_banded` of jaxlib, and `_fill` and `_versions` of the plugin, need nothing of XLA.
`_core` and `_jit` do, so they come from the base. In checkout/, ".in" hides a file from linters.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from support import binaries
from support.processes import run
from support.projects import write_files
from support.releases import commit_all
from support.wheels import make_wheel

VERSION = "0.9.1"
XLA_COMMIT = "0123456789abcdef0123456789abcdef01234567"
PYTHON = "{}.{}".format(*sys.version_info)
ABI = f"cp{PYTHON.replace('.', '')}"
TAG = f"{ABI}-{ABI}-manylinux_2_27_x86_64"
PLUGIN = "jax_cuda12_plugin"

_TEMPLATE = Path(__file__).with_name("checkout")
_CONFIGS = "avx_posix clang_local mkl_open_source_only build_cuda_with_nvcc"
_CONFIGS += " cuda_libraries_from_stubs nonccl"
_RC = """\
common --cxxopt=-std=c++17
common:cuda_v12 --repo_env=HERMETIC_CUDA_VERSION="12.9.1"
common:cuda_v12 --repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES="sm_80,compute_90"
common:cuda12 --config=cuda_v12
common:cuda --config=cuda12
try-import %workspace%/.jax_configure.bazelrc
try-import %workspace%/.bazelrc.user
"""
_SMALL_FILES = {
    ".bazelrc": _RC + "".join(f"common:{name} --define={name}=on\n" for name in _CONFIGS.split()),
    ".bazelversion": "7.7.0\n",
    ".gitignore": "/.bazelrc.user\n/dist\n/jaxlib-builder.toml\n*.tmp.cc\n",
    "WORKSPACE": 'load("//third_party/xla:revision.bzl", "XLA_COMMIT")\n',
    "build/build.py": "",
    f"build/requirements_lock_{PYTHON.replace('.', '_')}.txt": "",
    "docs/index.md": "A manual.\n",
    "jax/linalg.py": "from jaxlib import dense\n",
    "jax_plugins/cuda/__init__.py": "PRIORITY = 1\n",
    "jax_plugins/cuda/pjrt.cc": '#include "xla/pjrt/gpu.h"\n',
    "jax_plugins/cuda/plugin_setup.py": "REQUIREMENTS = []\n",
    "jaxlib/README.md": "The compiled half.\n",
    "jaxlib/core.cc": '#include "jaxlib/shared.h"\n#include "xla/pjrt/client.h"\n',
    "jaxlib/core_test.cc": "int main() {}\n",
    "jaxlib/core_windows.cc": "// Only for Windows.\n",
    "jaxlib/cpu/_dense.pyi": "def count_call(step: int) -> int: ...\n",
    "jaxlib/dense.py": 'ORIGIN = "the release"\n',
    "jaxlib/gpu/jit.cc": '#include "jaxlib/gpu/vendor.h"\n',
    "jaxlib/init.py": "from .version import __version__, __version_info__\n",
    "jaxlib/passes/fold.cc": "int Fold() { return 1; }\n",
    "jaxlib/rocm/BUILD": 'cc_library(name = "_fill", srcs = ["hip.cc", "//jaxlib/gpu:fill.cc"])\n',
    "jaxlib/rocm/hip.cc": "// Only for AMD.\n",
    "jaxlib/setup.py": "REQUIREMENTS = []\n",
    "tests/dense_test.py": "import jax\n",
    "third_party/xla/faster.patch": "+faster\n",
    "third_party/xla/revision.bzl": f'XLA_COMMIT = "{XLA_COMMIT}"\n',
}


@dataclass
class Jax:
    """The checkout. `release` is its first commit."""

    root: Path
    release: str

    @classmethod
    def write(cls, root):
        paths = (path for path in _TEMPLATE.rglob("*") if path.is_file())
        files = {str(p.relative_to(_TEMPLATE)).removesuffix(".in"): p.read_text() for p in paths}
        return cls(root, commit_all(write_files(root, files | _SMALL_FILES)))

    def git(self, *arguments):
        return run("git", *arguments, cwd=self.root).stdout

    def text(self, name):
        return (self.root / name).read_text()

    def append(self, name, text=None):
        """Adds a text, by default a comment, to a file that need not exist."""
        text = text or ("// More.\n" if name.endswith((".cc", ".h")) else "# More.\n")
        before = self.text(name) if (self.root / name).exists() else ""
        write_files(self.root, {name: before + text})

    def replace(self, name, old, new):
        assert old in self.text(name)
        write_files(self.root, {name: self.text(name).replace(old, new, 1)})

    def add_module(self, name, source=""):
        """Declares a CPU module, and lists it where a full build would need it."""
        self.append(f"jaxlib/cpu/{name}.cc", source)
        rule = f'nanobind_extension(name = "{name}", srcs = ["{name}.cc"], deps = ["@nanobind"])\n'
        self.append("jaxlib/cpu/BUILD", rule)
        self.replace("jaxlib/BUILD", '":_core",', f'":_core", "//jaxlib/cpu:{name}",')
        self._pack(f"cpu/{name}.{{pyext}}")

    def add_python(self, name, source=""):
        """Adds a Python file to jaxlib, and lists it where a full build would need it."""
        self.append(f"jaxlib/{name}", source)
        self.replace("jaxlib/BUILD", '"init.py",', f'"init.py", "{name}",')
        self._pack(name)

    def _pack(self, name):
        line = f'        f"{{prefix}}jaxlib/{name}",\n'
        self.replace("jaxlib/tools/build_wheel.py", "    ]", f"{line}    ]")

    def write_jaxlib(self, folder, files=None, *, library=None, **details):
        """Writes jaxlib as a full build of these files would. `files` adds or replaces members."""
        library = library or binaries.elf()
        members = {
            **{f"jaxlib/{name}.so": library for name in ("_core", "cpu/_banded", "cpu/_dense")},
            "jaxlib/__init__.py": self.text("jaxlib/init.py").encode(),
            "jaxlib/cpu/_dense.pyi": self.text("jaxlib/cpu/_dense.pyi").encode(),
            "jaxlib/dense.py": self.text("jaxlib/dense.py").encode(),
            "jaxlib/generated.py": b"OPERATIONS = 3\n",
            "jaxlib/include/xla/ffi/api/c_api.h": b"",
        }
        return self._write_wheel(folder, "jaxlib", members | (files or {}), **details)

    def write_plugin(self, folder, name=PLUGIN, *, library=None, **details):
        modules = (f"{name}/{module}.so" for module in ("_fill", "_jit", "_versions"))
        members = dict.fromkeys(modules, library or binaries.elf())
        metadata = f"Requires-Dist: {name.replace('plugin', 'pjrt')}=={VERSION}\n"
        return self._write_wheel(folder, name, members, metadata=metadata, **details)

    def _write_wheel(self, folder, name, members, version=VERSION, tag=TAG, commit="", **details):
        """With None for `commit`, the wheel does not say which one it is from."""
        text = self.text("jax/version.py")
        for variable, value in (
            ("_release_version", version),
            ("_git_hash", self.release if commit == "" else commit),
        ):
            if value:
                text = text.replace(
                    f"{variable}: str | None = None", f"{variable}: str = {value!r}"
                )
        members = {f"{name}/version.py": text.encode(), **members}
        folder.mkdir(parents=True, exist_ok=True)
        licence = {"LICENSE.txt": "The base's licence.\n"}
        return make_wheel(
            folder, f"{name}-{version}", members, tag=tag, dist_info=licence, **details
        )


def named_files(refusal):
    (names,) = re.findall(r"would reuse: ((?:\S+, )*\S+?)(?:\.\s| and )", refusal)
    return names.split(", ")
