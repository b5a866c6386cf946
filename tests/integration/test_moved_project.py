"""docs/tutorials/move-from-cmake.md, followed as it stands, and the project that it leaves."""

import io
import json
import os
import re
import shutil
import sys
import tarfile
from contextlib import contextmanager
from dataclasses import replace
from email import message_from_bytes

import pytest
from elftools.elf.elffile import ELFFile

from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.choose import find_python
from support import BOTH, CHECKOUT, members_of
from support.author import Author
from support.clone import Clone, toolchain
from support.guide import BLOCKS, follow_the_guide
from support.packages import FILL
from support.processes import run
from support.projects import write_files
from support.rocm import rocm_path

ABI = f"cpython-{sys.version_info.major}{sys.version_info.minor}-x86_64-linux-gnu"
LOAD = 'load("@jaxlib_builder//toolchains:defs.bzl", "kernel_wheels", "python_extension")\n'
C_MODULE = """
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "%(name)s"};
PyMODINIT_FUNC PyInit_%(name)s(void) { return PyModule_Create(&module); }
"""
CRC = "#include <zlib.h>\n__attribute__((constructor)) void Sum(void) { crc32(0, 0, 0); }\n"
HANDLER = """
#include "xla/ffi/api/ffi.h"
xla::ffi::Error Run() { return xla::ffi::Error::Success(); }
XLA_FFI_DEFINE_HANDLER_SYMBOL(Lost, Run, xla::ffi::Ffi::Bind());
"""


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    author = Author(tmp_path_factory.mktemp("mover").resolve(), "splines")
    try:
        author.transcript = follow_the_guide(author)
        yield author
    finally:
        author.clean_up()


@pytest.fixture(scope="module")
def wheels(author):
    """The CPU wheel and the plugin, out of reach of later builds."""
    kept = shutil.copytree(author.project / "dist", author.home / "wheels")
    return sorted(kept.glob("*.whl"))


@pytest.fixture(scope="module")
def site(author, wheels):
    install(author, author.home / "site", *wheels)
    return author.home / "site"


def install(author, folder, *what):
    author.run("python", "-m", "pip", "install", "--no-deps", f"--target={folder}", *what)


def python_in(author, site, code, **variables):
    code = f"import site; site.addsitedir({str(site)!r})\n{code}"
    return author.run("python", "-c", code, cwd=author.home, variables=variables).stdout.strip()


def dist_info(wheel):
    return {n.partition("/")[2]: each for n, each in members_of(wheel).items() if "-info/" in n}


def test_each_idiom_in_the_guide_is_from_the_example():
    original = (CHECKOUT / "examples" / "splines" / "CMakeLists.txt").read_text()
    idioms = [text for language, text in BLOCKS if language == "cmake"]
    assert [text for text in idioms if text not in original] == []
    assert len(idioms) > 8


def test_the_drafted_build_file_needs_no_formatting(tmp_path):
    shutil.copytree(CHECKOUT / "examples" / "splines", tmp_path, dirs_exist_ok=True)
    run(sys.executable, "-m", "jaxlib_builder", "init", tmp_path)
    run(toolchain("devtools") / "bin" / "buildifier", "-mode=check", tmp_path / "BUILD.bazel")


def test_the_sources_are_unchanged_and_builds_dirty_nothing(author):
    for folder in ("python", "src", "tests", "third_party"):
        original = CHECKOUT / "examples" / "splines" / folder
        author.run("diff", "--recursive", "--exclude=__pycache__", original, folder)
    assert author.run("git", "status", "--porcelain").stdout == ""
    assert "://" not in (author.project / "jaxlib-builder.lock").read_text()


def test_the_wheels_hold_the_projects_files_and_none_of_our_runtime(wheels):
    cpu, cuda = (
        sorted(name for name in members_of(wheel) if "-info/" not in name and ".libs/" not in name)
        for wheel in wheels
    )
    assert cpu == [
        *("splines/__init__.py", f"splines/_cpu.{ABI}.so", "splines/_version.py"),
        *("splines/kernels.py", "splines/libfit.so", "splines/presets/__init__.py"),
        *(f"splines/presets/_reader.{ABI}.so", "splines/presets/shapes.yaml", "splines_cli.py"),
    ]
    assert cuda == [f"splines/_gpu.{ABI}.so"]
    assert "entry_points.txt" not in dist_info(wheels[1])


def test_each_binary_is_stripped_and_exports_only_its_entry_points(wheels):
    exports = {}
    for name, content in (each for wheel in wheels for each in members_of(wheel).items()):
        if name.startswith("splines/") and name.endswith(".so"):
            elf = ELFFile(io.BytesIO(content))
            assert elf.get_section_by_name(".symtab") is None
            symbols = elf.get_section_by_name(".dynsym").iter_symbols()
            exports[name] = [each.name for each in symbols if each["st_shndx"] != "SHN_UNDEF"]
    assert sorted(exports.values()) == [
        ["PyInit__cpu"],
        ["PyInit__gpu"],
        ["PyInit__reader"],
        ["splines_fit"],
    ]


def test_auditwheel_agrees_with_the_tags(author, wheels):
    author.run("jaxlib-builder", "verify", "--strict", *wheels)
    for wheel in wheels:
        tag = wheel.stem.rpartition("-")[2]
        assert int(tag.split("_")[2]) <= 28
        said = " ".join(author.run("auditwheel", "show", wheel).stdout.split())
        assert f'consistent with the following platform tag: "{tag}"' in said


def test_the_projects_own_tests_pass_on_the_installed_wheels(author, site):
    assert "cc_tests: 1 passed" in author.transcript
    assert re.search(r"pytest on Python .*: 3 passed", author.transcript)
    assert python_in(author, site, "import splines; print(splines.__version__)") == "1.2.0"


def test_shared_libraries_load_from_the_wheel_under_private_names(author, site):
    code = """
import splines._cpu, splines.presets
print(splines._cpu.threads())
print(*{line.split()[-1] for line in open("/proc/self/maps") if "omp" in line or "yaml" in line})
"""
    threads, paths = python_in(author, site, code, OMP_NUM_THREADS="3").splitlines()
    assert threads == "3"
    carried = [path for path in paths.split() if path.startswith(f"{site}/splines.libs/")]
    names = sorted(os.path.basename(path).rpartition("-")[0] for path in carried)  # noqa: PTH119
    assert names == ["libomp", "libyaml-cpp"]


def test_the_plugin_imports_with_no_gpu_and_its_extra_brings_cufft(author, wheels, site):
    code = "import splines._gpu as gpu; print(*gpu.registrations())"
    assert python_in(author, site, code) == "splines_fit"
    requires = message_from_bytes(dist_info(wheels[1])["METADATA"]).get_all("Requires-Dist")
    assert requires[0] == "splines==1.2.0"
    assert [each for each in requires if "nvidia-cufft-cu12" in each and "with-cuda" in each]


def test_licences_and_the_sbom_follow_what_was_linked(author, wheels):
    files = dist_info(wheels[0])
    credited = {name.split("/")[2] for name in files if name.startswith("licenses/third_party/")}
    bill = {each["name"]: each for each in json.loads(files["sboms/linked.cdx.json"])["components"]}
    expected = {"eigen", "fftw", "llvm-openmp", "nanobind", "pybind11", "wrap", "yaml-cpp"}
    assert expected <= credited <= bill.keys()
    assert not {"cuda", "libgfortran5"} & bill.keys()
    assert (bill["wrap"]["version"], bill["wrap"]["licenses"]) == (
        "1.0",
        [{"expression": "Apache-2.0"}],
    )
    assert f"fftw {bill['fftw']['version']} (GPL-2.0-or-later)" in author.transcript
    assert "warning:" not in author.transcript


def test_a_second_clone_compiles_the_same_bytes_offline_from_a_bundle(author, wheels, tmp_path):
    """Its store is another, which lacks the libraries and is given them by a bundle."""
    second = replace(author, home=tmp_path)
    author.run("git", "clone", "--quiet", author.project, second.project)
    author.run("jaxlib-builder", "toolchains", "export", BOTH, tmp_path / "bundle.tar")
    variables = {"JAXLIB_BUILDER_CACHE_DIR": str(tmp_path / "store")}
    load = ("jaxlib-builder", "toolchains", "import", "bundle.tar")
    second.run(*load, cwd=tmp_path, variables=variables)
    try:
        done = second.run("jaxlib-builder", BOTH, "--offline", "--json", variables=variables)
    finally:
        second.run("jaxlib-builder", "bazel", "clean", "--expunge", variables=variables)
        shutil.rmtree(tmp_path / "store")
        (tmp_path / "bundle.tar").unlink()
    assert "src/cpu.cc" in json.loads(done.stdout)["actions"]["compiled"]
    for wheel in wheels:
        assert (second.project / "dist" / wheel.name).read_bytes() == wheel.read_bytes()


def test_the_sdist_has_the_version_and_a_submodules_files(author, tmp_path):
    clone, module = tmp_path / "clone", write_files(tmp_path / "module", ["a.h"])
    author.run("git", "clone", "--quiet", author.project, clone)
    script = 'git init -q && git add . && git commit -qm A && cd "$0" && git "$@"'
    adding = ("-c", "protocol.file.allow=always", "submodule", "add", module, "third_party/module")
    author.run("bash", "-c", script, clone, *adding, cwd=module)
    code = "import sys, jaxlib_builder.backend as b; print(b.build_sdist(sys.argv[1]))"
    name = author.run("python", "-c", code, tmp_path, cwd=clone).stdout.strip()
    assert name.startswith("splines-1.2.1.dev0+g")
    with tarfile.open(tmp_path / name) as sdist:
        names = {each.partition("/")[2] for each in sdist.getnames()}
    assert {"python/splines/_version.py", "third_party/module/a.h", "jaxlib-builder.lock"} <= names


def test_editable_installs_import_compiled_code_wherever_it_is(author, tmp_path):
    author.run("jaxlib-builder", BOTH, "--editable", f"--output_path={tmp_path}")
    install(author, tmp_path / "site", f"-e{tmp_path}/splines", f"-e{tmp_path}/splines_cuda12")
    code = """
import splines._gpu, splines_cli, sys
sys.argv[1:] = ["flat"]
splines_cli.main()
"""
    presets = "python/splines/presets/shapes.yaml"
    with Clone(author.project).edited(presets, lambda text: text + "flat: [2, 2, 2, 2]\n"):
        assert python_in(author, tmp_path / "site", code) == "[2.0, 2.0, 2.0, 2.0]"


def test_a_new_library_stops_a_release_until_a_build_has_locked_it(author):
    """zlib has a position-independent archive, so it is linked statically."""
    lock, edit = author.project / "jaxlib-builder.lock", Clone(author.project).edited
    before = json.loads(lock.read_text())
    try:
        with edit("pyproject.toml", lambda text: text + 'zlib = "*"\n'):
            assert "stale" in author.run("jaxlib-builder", "release", status=2).stderr
            rules = wheel_of("crc", dep="@libraries//:zlib")
            said = build_other(author, rules, {"a.c": C_MODULE % {"name": "crc"} + CRC}, status=0)
        after = json.loads(lock.read_text())
    finally:
        author.run("git", "checkout", lock)
    assert "Wrote jaxlib-builder.lock" in said
    assert [each for each in before["packages"] if each not in after["packages"]] == []
    (wheel,) = author.project.glob("bazel-bin/other/w_cpu/*.whl")
    assert not [name for name in members_of(wheel) if ".libs/" in name]
    assert "zlib" in json.loads(dist_info(wheel)["jaxlib-builder.json"])["components"]


@contextmanager
def with_files(author, files):
    """Adds files to the project for a while."""
    write_files(author.project, files)
    try:
        yield
    finally:
        author.run("git", "clean", "--force", "-d")


def test_plain_bazel_never_packs_from_an_old_list_of_files(author):
    report = author.run("jaxlib-builder", BOTH, "--configure_only", "--json").stdout
    (command,) = json.loads(report)["commands"]
    name = "splines/tables/é 100%: a.csv"
    with with_files(author, {f"python/{name}": "1"}):
        assert "python/splines/tables is new" in author.run(*command, status=1).stderr
        author.run("jaxlib-builder", "bazel", "build", "//:wheel_cpu")
    (wheel,) = author.project.glob("bazel-bin/wheel_cpu/*.whl")
    assert members_of(wheel)[name] == b"1"


def build_other(author, rules, files, status):
    """Builds the CPU wheel of another set of rules."""
    files = {"BUILD.bazel": LOAD + rules, **files}
    exported = Clone(author.project).edited(
        "BUILD.bazel", lambda text: text + 'exports_files(["pyproject.toml"])\n'
    )
    with exported, with_files(author, {f"other/{name}": text for name, text in files.items()}):
        return author.run("jaxlib-builder", "bazel", "build", "//other:w_cpu", status=status).stderr


def wheel_of(*modules, dep="@jaxlib_builder//libs:xla_ffi", **attributes):
    rules = [
        f'python_extension(name = "m{number}", module = "{module}", srcs = glob(["*.c*"]), '
        f'deps = ["{dep}"], stable_abi = True)'
        for number, module in enumerate(modules)
    ]
    attributes["extensions"] = [f"m{number}" for number in range(len(modules))]
    given = "".join(f", {name} = {json.dumps(value)}" for name, value in attributes.items())
    return "\n".join([*rules, f'kernel_wheels(name = "w", project = "//:pyproject.toml"{given})\n'])


@pytest.mark.parametrize(
    ("rules", "files", "expected"),
    [
        (wheel_of("splines.a", "splines.a"), {}, "are both named splines.a"),
        (wheel_of("splines.kernels"), {}, "the package's file splines/kernels.py have one name"),
        (wheel_of("splines_cli.a"), {}, "splines_cli, which is a single module"),
        (wheel_of("splines.a"), {"a.c": C_MODULE % {"name": "b"}}, "its sources define PyInit_b"),
        (wheel_of("splines.a"), {"a.cc": HANDLER}, "Add NB_MODULE(a, m) or PYBIND11_MODULE(a, m)"),
        (
            wheel_of(cpu=[":a"])
            + 'cc_library(name = "a", srcs = ["a.cc"], deps = ["@jaxlib_builder//libs:xla_ffi"])',
            {"a.cc": HANDLER},
            'Write JAXLIB_BUILDER_HANDLER("Lost", platform, ...) in its place',
        ),
    ],
    ids=["namesakes", "python namesake", "no package", "other init", "no binding", "lost handler"],
)
def test_a_module_that_would_not_work_fails_the_build(author, rules, files, expected):
    assert expected in build_other(author, rules, files, status=1)


def test_a_script_without_its_module_stops_the_build_before_any_action(author):
    scripts = {
        "typo": "splines.kernel:main",
        "unlisted": "tools.cli:main",
        "module": "splines.kernels:main",
        "compiled": "splines._cpu:main",
        "dependency": "numpy.f2py:main",
    }
    lines = "".join(f'scripts.{name} = "{target}"\n' for name, target in scripts.items())
    edit = Clone(author.project).edited
    with edit("pyproject.toml", lambda text: text.replace("scripts.", lines + "scripts.")):
        said = author.run("jaxlib-builder", "bazel", "build", "--nobuild", "//:wheel_cpu", status=1)
    missing = set(re.findall(r"(\w+) in \[console_scripts\] points at", said.stderr))
    assert missing == {"typo", "unlisted"}


def test_exclude_holds_for_srcs_and_a_prebuilt_library_earns_the_tag(author, wheels):
    rules = 'kernel_wheels(name = "w", project = "pyproject.toml", srcs = glob(["python/*/*.py"]))'
    edit, table = Clone(author.project).edited, 'exclude = ["kernels.py"]\nschema'
    (library,) = (each for name, each in members_of(wheels[0]).items() if "libfftw" in name)
    with (
        edit("BUILD.bazel", lambda text: text + rules),
        edit("pyproject.toml", lambda text: text.replace("schema", table)),
        with_files(author, {}),
    ):
        (author.project / "python" / "splines" / "libprebuilt.so.3").write_bytes(library)
        author.run("jaxlib-builder", "bazel", "build", "//:w_cpu")
    (wheel,) = author.project.glob("bazel-bin/w_cpu/*-py3-none-manylinux_*.whl")
    assert members_of(wheel).keys() & {"splines/kernels.py", "splines_cli.py"} == {"splines_cli.py"}


def test_a_c_module_for_the_stable_abi_serves_later_pythons(author, tmp_path):
    author.run("jaxlib-builder", "--python_version=3.12", "--configure_only")
    try:
        build_other(author, wheel_of("plain"), {"a.c": C_MODULE % {"name": "plain"}}, status=0)
    finally:
        author.run("jaxlib-builder", BOTH, "--configure_only")
    (wheel,) = author.project.glob("bazel-bin/other/w_cpu/*-cp312-abi3-*.whl")
    (tmp_path / "plain.abi3.so").write_bytes(members_of(wheel)["plain.abi3.so"])
    later = find_python("3.13", Host.current(), lambda _: None)
    author.run(later, "-c", "import plain", cwd=tmp_path)


@pytest.mark.thorough
def test_a_module_with_device_code_goes_into_each_vendors_plugin(author):
    rules = wheel_of("splines.fill").replace("stable_abi = True", "stable_abi = False")
    launch = FILL + "[[gnu::retain, gnu::used]] void Launch(int* out) { Fill<<<1, 1>>>(out); }"
    files = {"a.c": C_MODULE % {"name": "fill"}, "k.cu": launch, "BUILD.bazel": LOAD + rules}
    edit, selector = Clone(author.project).edited, 'wheels.jax-rocm-plugin = "//other:w_rocm"\n'
    with (
        edit("BUILD.bazel", lambda text: text + 'exports_files(["pyproject.toml"])\n'),
        edit(
            "pyproject.toml",
            lambda t: t.replace("//:wheel_", "//other:w_").replace("schema", selector + "schema"),
        ),
        with_files(author, {f"other/{name}": text for name, text in files.items()}),
    ):
        rocm = (f"--rocm_path={rocm_path()}", "--rocm_amdgpu_targets=gfx90a")
        done = author.run("jaxlib-builder", f"{BOTH},jax-rocm-plugin", *rocm, "--json")
    cpu, cuda, hip = json.loads(done.stdout)["wheels"]
    assert (cuda["gpu_code"]["sass"], hip["gpu_code"]["gfx"]) == (["sm_90"], ["gfx90a"])
    held = [f"splines/fill.{ABI}.so" in members_of(each["path"]) for each in (cpu, cuda, hip)]
    assert held == [False, True, True]
