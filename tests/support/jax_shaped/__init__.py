"""Small workspaces in the shape of JAX's three generations. Bazel builds them with no download.

Their wheels hold `built_with.json`, which is what the action that made them was given. A plugin
also holds a small library that only has the form of one.
"""

import json
import shutil
import sys
from pathlib import Path

from support import CHECKOUT, binaries, members_of

RUN, EITHER, BUILD = GENERATIONS = ("run", "either", "build")
_RELEASES = {RUN: ("0.4.38", "6.5.0"), EITHER: ("0.6.2", "7.4.1"), BUILD: ("0.11.1", "7.7.0")}
XLA_COMMIT = "0123456789abcdef0123456789abcdef01234567"

_RC = """\
common --experimental_repository_disable_download
build --repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1 --spawn_strategy=local
try-import %workspace%/.jax_configure.bazelrc
"""
_BAZEL_7_RC = """\
common --noenable_bzlmod
common --override_repository=rules_java_builtin=%workspace%/stand_ins/rules_java
common --override_repository=rules_python=%workspace%/stand_ins/rules_python
"""
_CUDA = 'build:{} --repo_env=HERMETIC_CUDA_VERSION="{}" --define=stubs=no \\\n'
_CUDA += '  --repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES="{}"  # Defaults.\n'
_STUBS = "build:cuda_libraries_from_stubs --define=stubs=yes\n"
_PLAIN_CONFIGS = "avx_posix avx_windows native_arch_posix clang nonccl mkl_open_source_only"
_PLAIN_CONFIGS += " mkl_aarch64_threadpool build_cuda_with_clang build_cuda_with_nvcc"
_SCRIPT = """\
parser.add_argument("--rocm_amdgpu_targets", default="gfx90a,gfx1100")
parser.add_argument("--rocm_version", default="60")
parser.add_argument("--oneapi_version", default="2025.1")
WORDS = "--repo_env=CXX= --define=xnn_enable_avxvnniint8=false clang_major_version >= 16"
"""


def write_checkout(root, generation):
    version, bazel = _RELEASES[generation]
    pythons = ["3_11", "3_12", "3_13", *["3_13_ft"] * (generation != RUN)]
    files = {
        "WORKSPACE": 'load("//:rules.bzl", "settings")\nsettings(name = "settings")\n',
        ".bazelversion": f"{bazel}\n",
        ".bazelrc": _rc(generation),
        ".gitignore": "/bazel-*\n/dist\n/.jax_configure.bazelrc\n",
        "constants.bzl": f"PYTHON = {json.dumps(sys.executable)}\nVERSION = {version!r}\n"
        f"BINARIES = {json.dumps(binaries.__file__)}\n",
        "jax/version.py": f'_version = "{version}"\n',
        "jax/BUILD": 'load("//:rules.bzl", "flag")\n'
        'flag(name = "build_jaxlib", build_setting_default = "true")\n',
        "jaxlib/source.cc": "// Irreplaceable.\n",
        "third_party/xla/workspace.bzl": f'XLA_COMMIT = "{XLA_COMMIT}"\n',
        "build/build.py": _SCRIPT,
        **{f"build/requirements_lock_{python}.txt": "" for python in pythons},
        **_build_files(generation),
    }
    if generation != RUN:
        files["jax/version.py"] += "# Follows WHEEL_VERSION_SUFFIX.\n"
        files["build/freethreading-requirements.txt"] = ""
    if generation == BUILD:
        files["build/build.py"] += 'MORE = "is_linux_aarch64 --override_module=xla"\n'
        files["build/rocm/rocm.bazelrc"] = (
            'common:rocm --define=rocm=on --repo_env=TF_ROCM_AMDGPU_TARGETS="gfx942"\n'
        )
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    for name in ("rules.bzl", "make_wheel.py"):
        shutil.copy(Path(__file__).with_name(name), root)
    shutil.copytree(CHECKOUT / "toolchains" / "stand_ins", root / "stand_ins")
    return root


def built_with(wheel_or_folder):
    path = Path(wheel_or_folder)
    if path.is_dir():
        return json.loads(next(path.glob("*/built_with.json")).read_bytes())
    members = members_of(path)
    return json.loads(next(v for k, v in members.items() if k.endswith("built_with.json")))


def _rc(generation):
    configs = _PLAIN_CONFIGS.split()
    if generation == BUILD:
        configs += ["clang_local", "cuda_clang_local", "oneapi"]
        cuda = _CUDA.format("cuda12", "12.9.1", "sm_70,compute_90")
        cuda += _CUDA.format("cuda13", "13.0.0", "sm_75,compute_120")
    else:
        configs += ["rocm", "rocm_base"]
        cuda = _CUDA.format("cuda", "12.3.2", "sm_70,compute_90")
    plain = "".join(f"build:{name} --define={name}=on\n" for name in configs)
    return plain + cuda + (_RC if generation == RUN else _BAZEL_7_RC + _STUBS + _RC)


def _build_files(generation):
    def program(name, makes):
        return f'wheel_program(name = "{name}", makes = "{makes}")\n'

    def rules(name, makes):
        return (
            f'jax_wheel(name = "{name}", makes = "{makes}")\n'
            f'jax_wheel(name = "{name}_editable", makes = "{makes}", editable = True)\n'
        )

    load = 'load("//:rules.bzl", "jax_wheel", "wheel_program")\n'
    root, tools = load + 'exports_files(["make_wheel.py"])\n', load
    if generation != BUILD:
        tools += program("build_wheel", "jaxlib")
        tools += program("build_gpu_kernels_wheel", "plugin")
        tools += program("build_gpu_plugin_wheel", "pjrt")
    if generation != RUN:
        root += rules("jax_wheel", "jax")
        root += 'jax_wheel(name = "jax_source_package", makes = "sdist")\n'
        tools += rules("jaxlib_wheel", "jaxlib")
        kinds = {"cuda": "cuda12", "rocm": "rocm7"}
        if generation == BUILD:
            kinds = {"cuda12": "cuda12", "cuda13": "cuda13", "rocm": "rocm7", "oneapi": "oneapi"}
            tools += 'jax_wheel(name = "mosaic_gpu_wheel_cuda12", makes = "mosaic_gpu_cuda12")\n'
        for label, name in kinds.items():
            for part in ("plugin", "pjrt"):
                tools += rules(f"jax_{label}_{part}_wheel", f"jax_{name}_{part}")
    update = load + program("requirements.update", "locks")
    return {"BUILD.bazel": root, "jaxlib/tools/BUILD.bazel": tools, "build/BUILD.bazel": update}
