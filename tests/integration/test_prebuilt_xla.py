"""Real builds over a prebuilt XLA, in a small checkout shaped like JAX's."""

import hashlib
import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import BOTH, CHECKOUT, members_of
from support.clone import toolchain
from support.prebuilt_jax import PLUGIN, TAG, VERSION, XLA_COMMIT, Jax
from support.processes import eventually, run, running
from support.releases import checked_manifest, commit_all

OURS = f"{VERSION}+prebuilt.xla"
ONE_GPU = "--cuda_compute_capabilities=sm_80"
COMPILED = {
    "jaxlib": ["jaxlib/cpu/_banded.so", "jaxlib/cpu/_dense.so"],
    PLUGIN: [f"{PLUGIN}/_fill.so", f"{PLUGIN}/_versions.so"],
}
REUSED = {"jaxlib": "jaxlib/_core.so", PLUGIN: f"{PLUGIN}/_jit.so"}
EXTRA = """\
#include "nanobind/nanobind.h"
int Added();
NB_MODULE(_extra, module) { module.def("added", &Added); }
"""
each_wheel = pytest.mark.parametrize("name", COMPILED)


def builder(jax, *arguments, **options):
    return run(sys.executable, CHECKOUT / "build", *arguments, cwd=jax.root, **options)


def report_of(jax, command, *flags):
    """Every build has the same options, so that Bazel keeps its analysis."""
    base = f"--prebuilt_xla={jax.root.with_name('base')}"
    return json.loads(builder(jax, command, "--json", base, BOTH, ONE_GPU, *flags).stdout)


def install(folder, *wheels):
    pip = (sys.executable, "-m", "pip", "--isolated", "install", "--disable-pip-version-check")
    run(*pip, "--no-index", "--no-deps", "--no-compile", f"--target={folder}", *wheels)
    return folder


def python(folder, code, **options):
    """Runs code that imports from `folder`, where no GPU and no CUDA library can be found."""
    variables = {"PYTHONPATH": str(folder), "CUDA_VISIBLE_DEVICES": "", "LD_LIBRARY_PATH": ""}
    return run(sys.executable, "-c", code, env=os.environ | variables, cwd=folder, **options)


def dist_info(wheel):
    parts = ((name.partition(".dist-info/")[2], text) for name, text in members_of(wheel).items())
    return {name: text.decode() for name, text in parts if name}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prebuilt").resolve()
    jax = Jax.write(folder / "a $checkout's folder")
    clang = (toolchain("clang") / "bin" / "clang", "--no-default-config", "-fuse-ld=lld")
    core = ("-shared", "-nostdlib", "-xc", "-", "-o", folder / "core.so")
    run(*clang, *core, input="int CoreAnswer(void) { return 42; }")
    library = (folder / "core.so").read_bytes()
    site = toolchain("xla-ffi", VERSION) / "site-packages"
    headers = {str(path.relative_to(site)): path.read_bytes() for path in site.rglob("*.h")}
    jax.write_jaxlib(folder / "base", headers, library=library)
    jax.write_plugin(folder / "base", library=library)
    yield jax
    builder(jax, "bazel", "clean", "--expunge")  # Also stops the server.
    shutil.rmtree(state_dir_of(jax.root, Host.current()))


@pytest.fixture(scope="module")
def wheels(checkout, tmp_path_factory):
    """The wheels of the checkout as it was released, by their packages' names."""
    report = report_of(checkout, "build", f"--output_path={tmp_path_factory.mktemp('wheels')}")
    return {Path(w["path"]).name.partition("-")[0]: Path(w["path"]) for w in report["wheels"]}


@pytest.fixture(scope="module")
def installed(wheels, tmp_path_factory):
    return install(tmp_path_factory.mktemp("site"), *wheels.values())


@pytest.fixture
def jax(checkout, wheels):
    yield checkout
    checkout.git("reset", "--hard", checkout.release)
    checkout.git("clean", "--force", "-dx")


def test_the_wheels_verify_and_the_checkout_is_untouched(jax, wheels):
    assert jax.git("status", "--porcelain", "--ignored") == ""
    assert [wheel.name for wheel in wheels.values()] == [f"{n}-{OURS}-{TAG}.whl" for n in COMPILED]
    report = json.loads(builder(jax, "verify", "--json", ONE_GPU, *wheels.values()).stdout)
    assert report["findings"] == []


def test_the_cpu_modules_work_beside_the_reused_core(installed):
    code = """
import ctypes, jaxlib, numpy, pytest
from jaxlib.cpu import _banded, _dense
assert ctypes.CDLL(f"{jaxlib.__path__[0]}/_core.so").CoreAnswer() == 42
assert [_dense.count_call(2), _dense.count_call(3)] == [2, 5]
assert [_dense.rank_of(numpy.zeros((1, 2, 3))), _dense.rank_of([])] == [3, -1]
pytest.raises(ZeroDivisionError, _dense.first_answer, lambda: 1 // 0)
assert [_dense.first_answer(lambda: 1), _dense.first_answer(lambda: 2)] == [1, 1]
assert _banded.length(3, 4) == 5
pytest.raises(ValueError, _dense.check_rank, 9).match("INVALID_ARGUMENT: rank 9 is over 8")
pytest.raises(IndexError, _banded.fail).match("outside the band")
print("all passed", flush=True)
_dense.count_call(0)
"""
    done = python(installed, code, status=-6)
    assert done.stdout == "all passed\n"
    assert "Check failed: step > 0 (0 vs. 0) a count only rises" in done.stderr


def test_the_gpu_modules_import_without_a_gpu_or_its_libraries(installed):
    code = f"""
from {PLUGIN} import _fill, _versions
assert (_versions.cuda, _versions.cudnn) == (12090, 9) and _versions.cupti > 0
assert _fill.launch() != 0
print(_versions.loaded_cudnn(), _versions.cupti_status(), _versions.cusparse_status())
"""
    done = python(installed, code)
    # A machine with CUDA may have any of them where the loader looks.
    for answer, library in zip(done.stdout.split(), ("cudnn", "cupti", "cusparse"), strict=True):
        is_missing = f"Cannot load lib{library}.so" in done.stderr
        assert is_missing == ((answer == "0") == (library == "cudnn"))


def test_the_version_is_local_and_fits_the_published_wheels(jax, wheels, installed):
    code = f"import jaxlib, {PLUGIN}.version as plugin\n"
    code += "print(jaxlib.__version__, plugin.__version__, jaxlib.__version_info__)\n"
    code += "print(jaxlib.version._git_hash)"
    assert python(installed, code).stdout == f"{OURS} {OURS} (0, 9, 1)\n{jax.release}\n"
    assert OURS in SpecifierSet(f">={VERSION},<={VERSION}")  # As jax requires it.
    assert f"Requires-Dist: jax_cuda12_pjrt=={VERSION}\n" in dist_info(wheels[PLUGIN])["METADATA"]


@each_wheel
def test_the_record_and_inspect_say_where_each_member_is_from(jax, wheels, name):
    (base,) = jax.root.with_name("base").glob(f"{name}-*")
    digest = hashlib.sha256(base.read_bytes()).hexdigest()
    origins = json.loads(dist_info(wheels[name])["jaxlib-builder.json"])["prebuilt_xla"]
    assert origins["base"] == {"file": base.name, "sha256": digest, "revision": jax.release}
    assert (origins["xla_revision"], origins["compiled"]) == (XLA_COMMIT, COMPILED[name])

    ours, theirs = members_of(wheels[name]), members_of(base)
    listed = [*origins["compiled"], *origins["from_checkout"], *origins["reused"]]
    assert sorted(listed) == sorted(each for each in ours if ".dist-info/" not in each)
    assert sorted(listed) == sorted(each for each in theirs if ".dist-info/" not in each)
    assert REUSED[name] in origins["reused"]
    assert all(ours[each] == theirs[each] for each in origins["reused"])

    shown = builder(jax, "inspect", wheels[name], env=os.environ | {"COLUMNS": "200"}).stdout
    rows = {line.split()[0]: line for line in shown.splitlines() if line.strip()}
    assert ", ".join(COMPILED[name]) in rows["Compiled"]
    assert Path(REUSED[name]).name in rows["Reused"]
    assert all(text in shown for text in (base.name, digest, jax.release, XLA_COMMIT))


@each_wheel
def test_licences_and_the_sbom_cover_the_base_and_what_was_linked(wheels, name):
    files = dist_info(wheels[name])
    linked = {"jaxlib": ["abseil", "eigen", "nanobind", "numpy"], PLUGIN: ["cuda", "nanobind"]}
    assert files["LICENSE.txt"] == "The base's licence.\n"
    sbom = json.loads(files["sboms/linked.cdx.json"])
    assert sbom["metadata"]["component"]["version"] == OURS
    versions = {each["name"]: each.get("version") for each in sbom["components"]}
    assert versions[name.replace("_", "-")] == VERSION
    for each in linked[name]:
        assert each in versions
        assert any(file.startswith(f"licenses/third_party/{each}/") for file in files), each


def test_a_second_build_does_nothing_and_gives_the_same_wheels(jax, wheels):
    report = report_of(jax, "build")
    assert report["actions"]["compiled"] == []
    again = [Path(wheel["path"]).read_bytes() for wheel in report["wheels"]]
    assert again == [wheel.read_bytes() for wheel in wheels.values()]
    assert jax.git("status", "--porcelain", "--ignored") == "!! dist/\n"


def test_new_and_edited_files_arrive(jax, tmp_path):
    jax.add_module("_extra", EXTRA)
    jax.append(".bazelrc.user", "build --per_file_copt=added.cc@-DFROM_THE_RC_FILE=11\n")
    jax.append("jaxlib/cpu/added.cc", "int Added() { return FROM_THE_RC_FILE; }\n")
    jax.replace("jaxlib/cpu/BUILD", '"_extra.cc"', '"_extra.cc", "added.cc"')
    jax.add_python("extra.py", "from jaxlib.cpu._extra import added\n")
    jax.replace("jaxlib/dense.py", "the release", "an edit")
    jax.append("jaxlib/init.py", "IS_EDITED = True\n")
    report = report_of(jax, "build", "--wheel_version_suffix=mine")
    wheel = Path(report["wheels"][0]["path"])
    assert wheel.name == f"jaxlib-{OURS}.mine-{TAG}.whl"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    code = "from jaxlib import IS_EDITED, dense, extra; print(dense.ORIGIN, extra.added())"
    assert python(tmp_path, code).stdout == "an edit 11\n"


def test_an_edit_reaches_an_editable_install(jax):
    code = "from jaxlib import dense; from jaxlib.cpu import _dense\n"
    code += "print(dense.ORIGIN, _dense.count_call(1))"
    folder = Path(report_of(jax, "build", "--editable")["wheels"][0]["path"])
    assert python(folder, code).stdout == "the release 1\n"
    jax.replace("jaxlib/cpu/dense_kernels.cc", "calls = 0", "calls = 100")
    jax.replace("jaxlib/dense.py", "the release", "an edit")
    compiled = report_of(jax, "build", "--editable")["actions"]["compiled"]
    assert compiled in ([], ["jaxlib/cpu/dense_kernels.cc"])  # The disk cache may have it.
    assert python(folder, code).stdout == "an edit 101\n"


def test_a_release_that_asks_for_it_has_these_wheels(jax, tmp_path):
    jax.replace("jaxlib/dense.py", "the release", "a patch")
    commit = commit_all(jax.root)
    report_of(jax, "release", "--no_smoke", f"--output_path={tmp_path}")
    manifest = checked_manifest(tmp_path)
    names = sorted(file["name"] for file in manifest["files"])
    assert names == sorted(f"{name}-{OURS}-{TAG}.whl" for name in COMPILED)
    members = members_of(tmp_path / f"jaxlib-{OURS}-{TAG}.whl")
    assert b"a patch" in members["jaxlib/dense.py"]
    assert commit.encode() in members["jaxlib/version.py"]


def test_shutdown_stops_the_server_even_if_a_build_would_be_refused(jax):
    state = state_dir_of(jax.root, Host.current()) / "prebuilt"
    servers = f"--output_base={state}"
    assert running(servers)
    assert builder(jax, "bazel", "info", "output_base").stdout.startswith(str(state))
    jax.append("jaxlib/core.cc")
    builder(jax, "bazel", "shutdown")
    eventually(lambda: not running(servers))
    assert jax.git("status", "--porcelain", "--ignored") == " M jaxlib/core.cc\n"
