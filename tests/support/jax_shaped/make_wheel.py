"""The action of rules.bzl. It takes the flags of JAX's wheel programs, and is as careless."""

import argparse
import base64
import hashlib
import json
import os
import runpy
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path


def version_suffix(variables):
    if "WHEEL_VERSION_SUFFIX" in os.environ:
        return os.environ["WHEEL_VERSION_SUFFIX"]
    kind = "release" if os.environ.get("JAX_RELEASE") else variables["ML_WHEEL_TYPE"]
    date = (variables["ML_WHEEL_BUILD_DATE"] or "").replace("-", "")
    commit = (variables["ML_WHEEL_GIT_HASH"] or "").lstrip("0")[:9]
    suffixes = {
        "release": variables["ML_WHEEL_VERSION_SUFFIX"] or "",
        "nightly": f".dev{date}",
        "custom": f".dev{date}+{commit}",
    }
    return suffixes.get(kind, ".dev0+selfbuilt")


def libraries(name, recipe, variables):
    """Returns a plugin's binary, which has the device code that was asked for, by its path."""
    if not name.endswith(("plugin", "pjrt")):
        return {}
    made = runpy.run_path(recipe["binaries"])
    fault, sections = recipe["defines"].get("fault"), {}
    if "cuda" in name and fault != "no_gpu_code":
        asked = [a.split("_") for a in variables["HERMETIC_CUDA_COMPUTE_CAPABILITIES"].split(",")]
        entries = [(made["SASS"], int(number)) for _, number in asked]
        entries += [(made["PTX"], int(number)) for kind, number in asked if kind == "compute"]
        sections[".nv_fatbin"] = made["fatbin"](*entries)
    if "rocm" in name and fault != "no_gpu_code":
        sections[".hip_fatbin"] = made["bundle"](*variables["TF_ROCM_AMDGPU_TARGETS"].split(","))
    glibc = "GLIBC_2.34" if fault == "new_glibc" else "GLIBC_2.17"
    binary = made["elf"](versions={"libc.so.6": [glibc]}, sections=sections)
    return {f"{name}/libkernels.so": binary}


def write_wheel(folder, name, version, python, members):
    abi = f"cp{python.replace('.', '')}"
    tag = f"{abi}-{abi}-manylinux2014_x86_64"
    if name == "jax" or "pjrt" in name or "mosaic" in name:
        tag = "py3-none-any" if name == "jax" else "py3-none-manylinux2014_x86_64"
    info = f"{name}-{version}.dist-info"
    members[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
    record = ""
    with zipfile.ZipFile(folder / f"{name}-{version}-{tag}.whl", "w") as wheel:
        for member, text in members.items():
            content = text if isinstance(text, bytes) else text.encode()
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
            record += f"{member},sha256={digest.decode().rstrip('=')},{len(content)}\n"
            wheel.writestr(zipfile.ZipInfo(member), content)
        wheel.writestr(zipfile.ZipInfo(f"{info}/RECORD"), f"{record}{info}/RECORD,,\n")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("inputs", nargs=2, type=lambda path: json.loads(Path(path).read_bytes()))
    parser.add_argument("--output_path", type=Path)
    parser.add_argument("--editable", action="store_true")
    for flag in ("cpu", "enable-cuda", "enable-rocm", "platform_version", "jaxlib_git_hash"):
        parser.add_argument(f"--{flag}")
    arguments = parser.parse_args()
    (recipe, variables), folder = arguments.inputs, arguments.output_path
    name, python = recipe["makes"], variables["HERMETIC_PYTHON_VERSION"]
    if name == "locks":
        lock = f"build/requirements_lock_{python.replace('.', '_')}.txt"
        Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], lock).write_text("updated\n")
        return
    if name in ("plugin", "pjrt"):
        vendor = "cuda" if arguments.enable_cuda else "rocm"
        name = f"jax_{vendor}{arguments.platform_version}_{name}"
    fault = recipe["defines"].get("fault") if name.endswith("plugin") else None
    if fault == "fail":
        sys.exit("plugin.cc:1: error: the real cause")
    if fault == "hang":
        sleeper = "import time; time.sleep(120)"
        os.execv(sys.executable, [sys.executable, "-c", sleeper, recipe["defines"]["mark"] + "!"])
    if fault == "nothing":
        return
    version = recipe["version"] + version_suffix(variables)
    given = {"defines": recipe["defines"], "variables": variables, "cpu": arguments.cpu}
    code = "#" * (8 << 20) if fault == "large" else ""
    members = {f"{name}/__init__.py": code, f"{name}/built_with.json": json.dumps(given)}
    if arguments.editable:
        shutil.rmtree(folder)
        (folder / name).mkdir(parents=True)
        setup = f"import setuptools\nsetuptools.setup(name={name!r}, version={version!r})\n"
        for member, text in {**members, "setup.py": setup}.items():
            (folder / member).write_text(text)
    elif name == "sdist":
        tarfile.open(folder / f"jax-{version}.tar.gz", "w:gz").close()
    else:
        write_wheel(folder, name, version, python, members | libraries(name, recipe, variables))


if __name__ == "__main__":
    main()
