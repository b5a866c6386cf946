"""The wheel tools on real wheels: those built here, a published one, and spoiled copies."""

import io
import json
import os
import re
import sys
import zipfile
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from jaxlib_builder.binaries.elf import dynamic_symbols
from jaxlib_builder.targets.gpu_code import GpuCode
from support import CHECKOUT, members_of, unavailable
from support.processes import run
from support.wheels import (
    checks,
    findings,
    make_wheel,
    wheel_members,
    with_true_record,
    write_members,
)


def tool(*arguments, **options):
    return run(sys.executable, "-m", "jaxlib_builder", *arguments, cwd=CHECKOUT, **options).stdout


def changed(wheel, folder, suffix, change):
    """A copy with one member changed, or dropped by None, and with a true RECORD."""
    members = members_of(wheel)
    (name,) = [name for name in members if name.endswith(suffix)]
    members[name] = change(members[name])
    kept = {name: content for name, content in members.items() if content is not None}
    return write_members(folder / wheel.name, with_true_record(kept).items())


def with_executable_stack(module):
    elf = ELFFile(io.BytesIO(module))
    types = [segment["p_type"] for segment in elf.iter_segments()]
    flags = elf["e_phoff"] + elf["e_phentsize"] * types.index("PT_GNU_STACK") + 4
    return module[:flags] + b"\7" + module[flags + 1 :]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    pip = (sys.executable, "-m", "pip", "download", "--no-deps", f"--dest={folder}")
    target = ("--only-binary=:all:", "--python-version=3.11", "--platform=manylinux_2_27_x86_64")
    try:
        run(*pip, *target, "jax-rocm7-plugin==0.10.2")
    except AssertionError as error:
        unavailable(f"pip cannot download the ROCm plugin: {error}")
    return next(folder.iterdir())


def test_the_built_wheels_pass_strictly(wheels):
    asked = ("--cuda_compute_capabilities=sm_75,sm_80,sm_90,compute_120", "--runs_on=sm_89")
    shown = tool("verify", "--strict", *asked, *wheels.values())
    assert "runs on sm_89 with sm_80" in shown
    assert "sm_75,compute_80,sm_90,sm_100,compute_120" in tool("inspect", wheels["jax-cuda-plugin"])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda module: module[:5000], ["elf"]),
        (lambda module: module[:18] + b"\xb7" + module[19:], ["machine"]),
        (lambda module: module.replace(b"GLIBC_2.2.5", b"GLIBC_2.34\0"), ["platform-tag"]),
        (lambda module: module.replace(b"librt.so.1", b"libxy.so.1"), ["needed-library"]),
        (lambda module: module.replace(b"\x50\xed\x55\xba", b"oops"), ["fatbin"]),
        (with_executable_stack, ["executable-stack"]),
    ],
)
def test_a_defect_in_a_real_module(wheels, tmp_path, change, expected):
    assert checks(changed(wheels["jax-cuda-plugin"], tmp_path, ".so", change)) == expected


def test_an_oldest_jaxlib_from_before_the_ffi(wheels, tmp_path):
    def lower(metadata):
        return re.sub(rb"(jax|jaxlib)>=[\d.]+", rb"\1>=0.4.20", metadata)

    assert checks(changed(wheels["jaxlib"], tmp_path, "/METADATA", lower)) == ["ffi-version"]


def test_missing_gpu_code(wheels):
    asked = GpuCode(sass=("sm_80", "sm_89"), ptx=("sm_90",))
    (finding,) = findings(*wheels.values(), gpu_code=asked)
    assert (finding.check, finding.message.partition(";")[0]) == (
        "gpu-code",
        "lacks sm_89, sm_90 PTX",
    )


def test_a_published_wheel_passes_and_pyelftools_reads_it_alike(published):
    report = json.loads(
        tool("verify", "--strict", "--json", "--rocm_amdgpu_targets=gfx942", published)
    )
    binaries, members = report["wheels"][0]["elf"], members_of(published)
    with_code = {
        Path(name).name: len(each["gfx"]) for name, each in binaries.items() if each["gfx"]
    }
    assert with_code == {"_linalg.so": 27, "_prng.so": 27, "_solver.so": 27}
    for name, binary in binaries.items():
        file = io.BytesIO(members[name])
        dynamic, symbols = map(ELFFile(file).get_section_by_name, (".dynamic", ".dynsym"))
        assert binary["needed"] == [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]
        theirs = [(s.name, s["st_shndx"] != "SHN_UNDEF") for s in symbols.iter_symbols() if s.name]
        assert [(s.name, s.is_defined) for s in dynamic_symbols(file)] == theirs


def test_a_published_wheel_relabelled_for_another_python(published, tmp_path):
    copy = changed(published, tmp_path, "/WHEEL", lambda text: text.replace(b"cp311", b"cp312"))
    relabelled = copy.rename(copy.with_name(copy.name.replace("cp311", "cp312")))
    assert set(checks(relabelled)) == {"python-abi"}


def test_installers_accept_what_pack_and_retag_write(wheels, tmp_path):
    original = wheels["jaxlib"]
    run(sys.executable, "-m", "wheel", "unpack", f"--dest={tmp_path / 'tree'}", original)
    (tree,) = (tmp_path / "tree").iterdir()
    fast = tool("pack", tree, "--compression=fast", "-d", tmp_path / "fast").strip()
    retagged = tool("retag", original, "--platform_tag=linux_x86_64", "-d", tmp_path).strip()
    assert members_of(fast) == members_of(original)
    installers = [
        ("pip", "install"),
        ("uv", "pip", "install", f"--python={sys.executable}", "--no-cache"),
    ]
    for number, wheel in enumerate((fast, retagged)):
        run(sys.executable, "-m", "wheel", "unpack", f"--dest={tmp_path / str(number)}", wheel)
        for installer in installers:
            target = tmp_path / f"{installer[0]}-{number}"
            run(
                sys.executable,
                "-m",
                *installer,
                "--no-deps",
                "--no-index",
                f"--target={target}",
                wheel,
            )
            assert snapshot_of_package(target) == snapshot_of_package(tree)


def snapshot_of_package(root):
    return {path.name: path.read_bytes() for path in (root / "jaxlib_kernels").glob("*.*")}


@pytest.mark.thorough
def test_a_member_past_4_gib_in_bounded_memory(tmp_path):
    tree, size = tmp_path / "tree", (4 << 30) + 5
    for name, content in wheel_members("big-1", {"big/zeros": b""}, tag="py3-none-any").items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_bytes(content)
    os.truncate(tree / "big/zeros", size)
    wheel = tmp_path / "big-1-py3-none-any.whl"
    # The kernel counts a parent's memory into its child's peak, so the child reports its own.
    measuring = (
        "import sys; from jaxlib_builder.cli import run; status = run(sys.argv[1:]); "
        "print(open('/proc/self/status').read()); sys.exit(status)"
    )
    for command in (("pack", tree, "--compression=fast", "-d", tmp_path), ("verify", wheel)):
        shown = run(sys.executable, "-c", measuring, *command, cwd=CHECKOUT).stdout
        assert int(shown.partition("VmHWM:")[2].split()[0]) * 1024 < 150e6
    with zipfile.ZipFile(wheel) as archive:
        assert archive.getinfo("big/zeros").file_size == size


def test_smoke_finds_the_missing_module_that_no_other_check_can(wheels, tmp_path):
    """One environment serves both outcomes: the plugin and JAX work, and the project does not."""
    broken = changed(wheels["jaxlib"], tmp_path, "jaxlib_kernels/prng.py", lambda _: None)
    both = (broken, wheels["jax-cuda-plugin"])
    assert checks(*both) == []
    report = json.loads(tool("verify", "--smoke", "--json", *both, status=1))
    assert {(f["check"], f["wheel"]) for f in report["findings"]} == {("smoke", str(broken))}
    assert all("cannot be imported" in f["message"] for f in report["findings"])
    assert "prng" in report["findings"][0]["message"]


@pytest.mark.parametrize("jax_comes_from", ["index", "set"])
def test_smoke_installs_a_snapshot_jaxlib_beside_the_jax_of_its_tag(tmp_path, jax_comes_from):
    """The index's jaxlib cannot be imported, and jax cannot be without its other requirement."""
    index, built = tmp_path / "index", tmp_path / "set"
    jax = b"import jaxlib, numpy\njit = lambda function: lambda argument: 14\n"
    needs = "Requires-Dist: jaxlib<=9.1,>=9.1\nRequires-Dist: numpy\n"
    needs += 'Requires-Dist: absent; extra == "cuda"\n'
    for folder, stem, code, metadata in (
        (tmp_path / jax_comes_from, "jax-9.1", jax, needs),
        (index, "numpy-1", b"arange = float\n", ""),
        (index, "jaxlib-9.1", b"raise ImportError\n", ""),
        (built, "jaxlib-9.1.dev0+selfbuilt", b"", ""),
    ):
        folder.mkdir(exist_ok=True)
        files = {f"{stem.partition('-')[0]}/__init__.py": code}
        make_wheel(folder, stem, files, tag="py3-none-any", metadata=metadata)
    only_ours = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(index)}
    assert json.loads(tool("verify", "--smoke", "--json", built, env=os.environ | only_ours))["ok"]
