"""What --prebuilt_xla accepts and refuses. These start git, which judges what has changed."""

import hashlib
import re
import shlex
import shutil
import subprocess
from dataclasses import replace

import pytest
from packaging.version import Version

from jaxlib_builder.bazel.runner import Built, Runner
from jaxlib_builder.store import probes, published
from jaxlib_builder.store.locks import PypiWheel
from jaxlib_builder.store.store import Store
from jaxlib_builder.system import process
from support import BOTH, members_of, snapshot, write_zip
from support.prebuilt_jax import ABI, PLUGIN, PYTHON, TAG, VERSION, XLA_COMMIT, Jax
from support.releases import commit_all
from support.wheels import make_wheel

POPEN, ASK = subprocess.Popen, process.ask
JAXLIB, PLUGIN_ALONE = "--wheels=jaxlib", "--wheels=jax-cuda-plugin"
FULL_BUILD = "jaxlib-builder build --wheels="
OTHER_TAG = "cp310-cp310-manylinux_2_27_x86_64"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prebuilt")
    jax = Jax.write(folder / "jax")
    # This halves the files that each test copies.
    jax.git("repack", "-ad", "--quiet")
    shutil.rmtree(jax.root / ".git" / "hooks", ignore_errors=True)
    jax.write_jaxlib(folder / "base")
    jax.write_plugin(folder / "base")
    return jax


@pytest.fixture
def base(original, tmp_path):
    return shutil.copytree(original.root.with_name("base"), tmp_path / "base")


@pytest.fixture
def jax(original, base, tmp_path, monkeypatch, no_processes_or_downloads):
    """The checkout, at a release whose published wheels are those in `base`."""

    def only_git(command, **options):
        assert command[0] == "git"
        return POPEN(command, **options)

    monkeypatch.setattr(subprocess, "Popen", only_git)
    monkeypatch.setattr(process, "ask", lambda c, **o: ASK(c, **o) if c[0] == "git" else None)
    monkeypatch.setattr(probes, "bazel_version", lambda *_: "7.7.0")
    monkeypatch.setattr(Store, "ensure", lambda store, lock, *_, **__: store.path_of(lock))
    monkeypatch.setenv("HOME", str(tmp_path))
    publish(monkeypatch, (VERSION, original.release, base))
    return replace(original, root=shutil.copytree(original.root, tmp_path / "jax"))


@pytest.fixture
def workspace(jax, monkeypatch):
    monkeypatch.chdir(jax.root)
    return jax.root


@pytest.fixture
def accepted(run):
    """Returns what a dry run says, which must succeed."""

    def dry_run(*flags):
        done = run("--dry_run", "--skip_checks", "--prebuilt_xla", *flags)
        assert done.status == 0, done.err
        return done.err + done.out

    return dry_run


@pytest.fixture
def refusal(run):
    """Returns why a dry run is refused, which --skip_checks must not prevent."""

    def dry_run(*flags):
        done = run("--dry_run", "--skip_checks", "--prebuilt_xla", *flags)
        assert done.status == 2, done.err
        return done.err

    return dry_run


@pytest.fixture
def configure(run, base):
    """Does all that precedes Bazel, other than fetching toolchains."""
    return lambda *flags: run("--configure_only", "--skip_checks", f"--prebuilt_xla={base}", *flags)


@pytest.fixture
def full_build(jax, run, tmp_path, monkeypatch):
    """Runs a build whose fake Bazel names no commit, and returns the flag to build over it."""

    def bazel(*_):
        wheel = jax.write_jaxlib(tmp_path / "bazel-bin", commit=None)
        return Built({"//jaxlib/tools:jaxlib_wheel": [wheel]})

    def build(*flags):
        done = run("--skip_checks", *flags)
        assert done.status == 0, done.err
        return "--prebuilt_xla=dist"

    monkeypatch.setattr(Runner, "build", bazel)
    return build


def publish(monkeypatch, *releases):
    def listed(path):
        content = path.read_bytes()
        return PypiWheel(path.name, hashlib.sha256(content).hexdigest(), len(content))

    known = [
        published.Release(Version(version), commit, tuple(map(listed, folder.iterdir())))
        for version, commit, folder in releases
    ]
    monkeypatch.setattr(published, "releases", lambda: known)


def named_files(refusal):
    (names,) = re.findall(r"would reuse: ((?:\S+, )*\S+?)(?:\.\s| and )", refusal)
    return names.split(", ")


def test_a_dry_run_names_the_modules_and_writes_nothing(accepted, base, tmp_path):
    before = snapshot(tmp_path)
    for said in (accepted(BOTH), accepted(BOTH, f"--prebuilt_xla={base}")):
        assert f"Compiling _dense, _banded; the rest is that of jaxlib {VERSION}." in said
        assert "Compiling _fill, _versions;" in said
    assert snapshot(tmp_path) == before


def test_each_change_to_a_reused_part_is_named(jax, refusal):
    jax.replace("third_party/xla/revision.bzl", XLA_COMMIT, "f" * 40)
    jax.replace("jaxlib/tools/build_wheel.py", "return [", "return [None] + [")
    edited = [".bazelrc", "WORKSPACE", "third_party/xla/faster.patch", "jaxlib/jax.bzl"]
    edited += ["jaxlib/core.cc", "jaxlib/core_windows.cc", "jaxlib/shared.h", "jaxlib/setup.py"]
    found_by_a_glob = ["jaxlib/passes/new.cc", "jaxlib/passes/ignored.tmp.cc"]
    for name in (*edited, *found_by_a_glob, "jaxlib/cpu/dense.cc"):
        jax.append(name)
    others = ["third_party/xla/revision.bzl", "jaxlib/tools/build_wheel.py"]
    assert named_files(refusal()) == sorted([*edited, *found_by_a_glob, *others])


def test_changes_that_no_reused_part_holds_are_accepted(jax, accepted):
    kernels = ["jaxlib/cpu/dense.cc", "jaxlib/cpu/dense_kernels.h", "jaxlib/kernel_helpers.h"]
    kernels += ["jaxlib/gpu/fill.cc", "jaxlib/gpu/fill.cu.cc", "jaxlib/cuda/versions.cc"]
    python = ["jax/linalg.py", "jax/version.py", "jaxlib/dense.py", "jaxlib/cpu/_dense.pyi"]
    unshipped = ["docs/index.md", "tests/dense_test.py", "jaxlib/core_test.cc", "jaxlib/README.md"]
    for_amd = ["jaxlib/rocm/hip.cc", "jaxlib/rocm/BUILD", "jax_plugins/rocm/setup.py"]
    litter = ["jaxlib/core.cc~", "jaxlib/passes/fold.cc.orig", "jaxlib/__pycache__/dense.pyc"]
    comments_only = ["jaxlib/BUILD", "jaxlib/cuda/BUILD", "jaxlib/tools/BUILD.bazel"]
    for name in (*kernels, *python, *unshipped, *for_amd, *litter, *comments_only):
        jax.append(name)
    jax.replace("jaxlib/BUILD", 'hdrs = ["kernel_helpers.h"]', 'hdrs = ["kernel_helpers.h", "b.h"]')
    jax.replace("jaxlib/BUILD", 'name = "shared",', 'name = "shared", visibility = [":x"],')
    jax.add_module("_extra")
    jax.add_python("extra.py")
    assert "Compiling _dense, _banded, _extra;" in accepted(BOTH)
    commit_all(jax.root)
    accepted(BOTH)


OPTIONS = 'CORE_OPTIONS = ["-DTHREADS=4"]'


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("copts = CORE_OPTIONS", 'copts = CORE_OPTIONS + ["-O0"]'),
        ("THREADS=4", "THREADS=8"),
        (OPTIONS, f'{OPTIONS}\nCORE_OPTIONS += ["-O0"]'),
        (OPTIONS, f'{OPTIONS}\nCORE_OPTIONS.append("-O0")'),
        ('name = "shared",', 'name = "shared", defines = ["WIDE"],'),
        ('name = "shared",', 'name = "renamed",'),
        ('":passes",', '":passes", "//jaxlib/cpu:dense_kernels",'),
        ("os:windows", "os:linux"),
        ("package(", 'package(features = ["thin_lto"], '),
        ('"@rules_cc//cc:cc_library.bzl"', '"@xla//xla:rules.bzl"'),
    ],
)
def test_another_definition_of_a_reused_target_is_refused(jax, refusal, old, new):
    jax.replace("jaxlib/BUILD", old, new)
    assert named_files(refusal()) == ["jaxlib/BUILD"]


def test_deleted_files_count(jax, accepted, refusal):
    for name in ("jaxlib/core_test.cc", "jaxlib/README.md", "jaxlib/rocm/hip.cc"):
        (jax.root / name).unlink()
    accepted(BOTH)
    needed = ["jaxlib/dense.py", "jaxlib/passes/fold.cc", "third_party/xla/faster.patch"]
    jax.git("rm", *needed)
    assert named_files(refusal()) == needed


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_change_that_git_status_hides_counts(jax, refusal, flag):
    jax.git("update-index", flag, "jaxlib/core.cc")
    jax.append("jaxlib/core.cc")
    assert jax.git("status", "--porcelain") == ""
    assert named_files(refusal()) == ["jaxlib/core.cc"]


def test_a_committed_change_counts_until_it_is_undone(jax, accepted, refusal):
    jax.append("jaxlib/core.cc")
    commit_all(jax.root)
    assert named_files(refusal()) == ["jaxlib/core.cc"]
    jax.git("restore", f"--source={jax.release}", "jaxlib/core.cc")
    accepted()


def test_line_endings_that_git_converts_are_no_change(jax, configure):
    jax.git("config", "core.autocrlf", "true")
    jax.git("rm", "-r", "--quiet", ".")
    jax.git("reset", "--hard")
    assert b"\r\n" in (jax.root / "jaxlib/core.cc").read_bytes()
    done = configure(BOTH)
    assert done.status == 0, done.err


def test_a_change_counts_only_for_the_wheels_that_it_reaches(jax, accepted, refusal):
    of_pjrt = ["jax_plugins/cuda/__init__.py", "jax_plugins/cuda/pjrt.cc"]
    of_plugin = ["jax_plugins/cuda/plugin_setup.py", "jaxlib/gpu/jit.cc", "jaxlib/gpu/vendor.h"]
    for name in (*of_pjrt, *of_plugin):
        jax.append(name)
    accepted(JAXLIB)
    assert named_files(refusal(PLUGIN_ALONE)) == [*of_pjrt, *of_plugin]


@pytest.mark.parametrize(
    ("file", "dependency"),
    [("jaxlib/cpu/BUILD", '"@nanobind"'), ("jaxlib/BUILD", '"@com_google_absl//absl/status"')],
)
def test_a_module_that_comes_to_need_xla_is_refused(jax, refusal, file, dependency):
    jax.replace(file, dependency, f'{dependency}, "@xla//xla/service:compiler"')
    said = refusal()
    assert named_files(said) == [file]
    assert "_dense is reused because it needs @xla//xla/service:compiler" in said


def test_a_new_module_that_needs_xla_is_refused(jax, refusal):
    jax.add_module("_extra")
    jax.replace("jaxlib/cpu/BUILD", '["@nanobind"]', '["@xla//xla/service:compiler"]')
    assert "_extra is reused because it needs @xla//xla/service:compiler" in refusal()


def test_a_module_that_stops_needing_xla_is_compiled(jax, accepted):
    jax.replace("jaxlib/cuda/BUILD", '"@xla//xla/stream_executor:assembler",', "")
    jax.append("jaxlib/gpu/vendor.h")
    assert "Compiling _fill, _versions, _jit;" in accepted(BOTH)


def test_a_module_for_tests_is_not_compiled(jax, accepted):
    jax.append("jaxlib/cpu/BUILD", 'nanobind_extension(name = "_probe", testonly = True)\n')
    assert "Compiling _dense, _banded;" in accepted()


def test_a_module_is_compiled_even_if_no_wheel_is_seen_to_hold_it(jax, accepted):
    jax.replace("jaxlib/BUILD", '"//jaxlib/cpu:_banded",', "")
    jax.append("jaxlib/cpu/banded.cc")
    assert "Compiling _dense, _banded;" in accepted()


def test_bzl_files_that_load_each_other_are_left_to_bazel(jax, accepted, tmp_path):
    for name, other in ("ab", "ba"):
        jax.append(f"jaxlib/cpu/{name}.bzl", f'load(":{other}.bzl", "{other}")\n')
    jax.replace("jaxlib/cpu/BUILD", "package(", 'load(":a.bzl", "a")\npackage(')
    jax.replace("jaxlib/cpu/BUILD", '["-fexceptions"]', "a")
    jax.write_jaxlib(tmp_path / "later", commit=commit_all(jax.root))
    accepted(f"--prebuilt_xla={tmp_path}/later")


def test_a_build_file_that_cannot_be_read_is_named(jax, refusal):
    jax.append("jaxlib/cpu/BUILD", "cc_library(\n")
    assert f"Cannot read {jax.root}/jaxlib/cpu/BUILD" in refusal()


def test_a_long_list_of_changes_is_cut_short(jax, refusal):
    for number in range(40):
        jax.append(f"jaxlib/passes/{number}.cc")
    said = refusal()
    assert f"and {40 - len(named_files(said))} more" in said


@pytest.mark.parametrize("source", ["flag", "file"])
def test_the_command_in_a_refusal_is_that_of_the_full_build(jax, run, source):
    jax.append("jaxlib/core.cc")
    flags = [BOTH, "--skip_checks", "--output_path=my wheels", "--bazel_options=--copt=-DA='b c'"]
    if source == "file":
        jax.append("jaxlib-builder.toml", "prebuilt_xla = true\n")
    said = run("--dry_run", *flags, *["--prebuilt_xla"] * (source == "flag")).err
    command = shlex.split(said[said.index(FULL_BUILD) :].splitlines()[0])
    full = run(*command[1:], "--dry_run", "--json").json
    assert "--copt=-DA='b c'" in full["options"]
    assert "//jaxlib/tools:jax_cuda12_pjrt_wheel" in full["commands"][0]
    assert f"--output_path={jax.root}/my wheels" in command


@pytest.mark.parametrize(
    "flags",
    [
        ["--disable_nccl", "--disable_mkl_dnn", "--cudnn_version=9.5.1", "--nccl_version=2.27"],
        ["--local_xla_path=.", "--target_cpu=aarch64", "--target_cpu_features=default"],
        ["--bazel_options=--config=nonccl", "--bazel_options=--define=threads=off"],
        ["--bazel_options=--override_repository=xla=/xla"],
        ["--bazel_options=--@xla//xla:fast", "--bazel_options=--copt=-fsanitize=address"],
    ],
    ids=lambda flags: flags[0],
)
def test_options_that_only_reach_xla_are_refused(refusal, flags):
    said = refusal(BOTH, *flags)
    (complaint,) = (line for line in said.splitlines() if "only take effect in XLA" in line)
    for flag in flags:
        assert flag.removeprefix("--bazel_options=").partition("=")[0] in complaint
    assert FULL_BUILD in said


def test_such_options_are_refused_in_rc_files_and_variables_too(jax, refusal, monkeypatch):
    jax.append(".bazelrc.user", "build --override_repository xla=/my/xla --config=nonccl\n")
    jax.append("../.bazelrc", "build --repo_env HERMETIC_NCCL_VERSION=2.27\n")
    monkeypatch.setenv("JAXCI_XLA_GIT_DIR", "/my/xla")
    said = refusal()
    for named in ("xla=/my/xla", "--config=nonccl", "HERMETIC_NCCL_VERSION", "JAXCI_XLA_GIT_DIR"):
        assert named in said


def test_the_users_own_compiler_options_are_followed(jax, accepted):
    jax.append(".bazelrc.user", "build --config=mine\nbuild:mine --copt=-DMINE\n")
    said = accepted()
    assert f"import {jax.root}/.bazelrc.user" in said
    assert "Only the compiled modules follow --copt" in said


def test_wheels_and_versions_that_cannot_be_had_are_refused(refusal):
    assert "not jax-cuda-pjrt" in refusal(f"{BOTH},jax-cuda-pjrt")
    assert "not jax-rocm-plugin" in refusal("--wheels=jax-rocm-plugin")
    assert "--wheel_type" in refusal("--wheel_type=release")
    assert "--wheel_version_suffix" in refusal("--wheel_version_suffix=a/b")


def test_gpu_architectures_are_the_checkouts_and_reach_only_what_is_compiled(accepted):
    by_default, chosen = accepted(BOTH), accepted(BOTH, "--cuda_compute_capabilities=sm_86")
    assert "CAPABILITIES=sm_80,compute_90" in by_default
    assert "CAPABILITIES=sm_80,compute_90" in accepted(BOTH, "--cuda_version=12.8")
    assert "CAPABILITIES=sm_86\n" in chosen
    assert "Only the compiled modules" in chosen
    assert "Only the compiled modules" not in by_default


def test_the_base_is_the_newest_release_in_the_history(jax, plan, base, tmp_path, monkeypatch):
    def released(version):
        jax.append("jaxlib/core.cc")
        jax.append("jax/version.py")
        return version, commit_all(jax.root), jax.write_jaxlib(tmp_path / version, version=version)

    jax.replace("jax/version.py", VERSION, "0.9.9")
    behind, ahead = released("0.9.2"), released("0.9.3")
    jax.git("reset", "--hard", behind[1])
    later = ((version, commit, wheel.parent) for version, commit, wheel in (behind, ahead))
    publish(monkeypatch, (VERSION, jax.release, base), *later)
    toolchains = plan("--skip_checks", "--prebuilt_xla")["toolchains"]
    assert [each for each in toolchains if each["name"].startswith("jax")] == [
        {"name": f"jaxlib-{ABI}", "version": "0.9.2"}
    ]


def test_a_checkout_without_a_release_in_its_history_is_refused(jax, refusal, base):
    shutil.rmtree(jax.root / ".git")
    assert "no git clone" in refusal()
    assert "no git clone" in refusal(f"--prebuilt_xla={base}")
    jax.append("docs/index.md")
    commit_all(jax.root)
    assert "git fetch --unshallow" in refusal()
    assert f"git fetch origin {jax.release}" in refusal(f"--prebuilt_xla={base}")


@pytest.mark.parametrize("is_published", [True, False])
def test_a_base_for_another_python_or_cuda_is_refused(refusal, base, is_published):
    flags = [] if is_published else [f"--prebuilt_xla={base}"]
    said = refusal("--python_version=3.14-ft", *flags)
    assert "no jaxlib wheel for Python 3.14-ft" in said
    assert f"jaxlib-{VERSION}-{TAG}.whl" in said
    for cuda in ("--cuda_major_version=13", "--cuda_version=13.0"):
        said = refusal(BOTH, cuda, *flags)
        assert "no jax-cuda13-plugin wheel" in said
        assert PLUGIN in said


def test_the_base_that_fits_is_chosen_from_a_folder_of_many(jax, accepted, refusal, base):
    for tag in (OTHER_TAG, TAG.replace("x86_64", "aarch64"), f"{ABI}-{ABI}-macosx_11_0_x86_64"):
        jax.write_jaxlib(base, tag=tag, commit=None)
    jax.write_plugin(base, "jax_cuda13_plugin", commit=None)
    make_wheel(base, f"jax-{VERSION}", tag="py3-none-any")
    grafted = {"jaxlib-builder.json": "{}"}
    make_wheel(base, f"jaxlib-{VERSION}+prebuilt.xla", tag=TAG, dist_info=grafted)
    accepted(BOTH, f"--prebuilt_xla={base}")
    nightly = jax.write_jaxlib(base, version="0.9.2.dev20260101")
    said = refusal(f"--prebuilt_xla={base}")
    assert "more than one" in said
    assert nightly.name in said


def test_a_base_of_a_later_commit_allows_what_that_commit_changed(jax, accepted, refusal, tmp_path):
    jax.append("jaxlib/core.cc")
    folder, commit = tmp_path / "nightly", commit_all(jax.root)
    jax.write_jaxlib(folder, version="0.9.2.dev20260101", commit=commit[:9])
    assert "jaxlib 0.9.2.dev20260101" in accepted(f"--prebuilt_xla={folder}")
    jax.write_plugin(folder)
    assert "Take both from one build" in refusal(BOTH, f"--prebuilt_xla={folder}")
    jax.git("reset", "--hard", jax.release)
    assert named_files(refusal(f"--prebuilt_xla={folder}")) == ["jaxlib/core.cc"]


def test_a_base_of_unknown_revision_is_refused(jax, accepted, refusal, base, monkeypatch):
    jax.write_jaxlib(base, commit=None)
    assert "does not say which commit" in refusal(f"--prebuilt_xla={base}")
    publish(monkeypatch, (VERSION, jax.release, base))
    accepted(f"--prebuilt_xla={base}")  # Its hash is that of a published wheel.


def test_the_wheel_of_a_full_build_serves_as_a_base(jax, full_build, accepted, refusal):
    jax.append("jaxlib/core.cc")
    commit_all(jax.root)
    over_it = full_build()
    jax.append("jaxlib/cpu/dense.cc")
    accepted(over_it)
    jax.git("reset", "--hard", jax.release)
    assert named_files(refusal(over_it)) == ["jaxlib/core.cc"]


@pytest.mark.parametrize("name", ["jaxlib/core.cc", "jaxlib/passes/untracked.cc"])
def test_a_full_build_of_uncommitted_sources_is_no_base(jax, full_build, refusal, name):
    jax.append(name)
    over_it = full_build()
    jax.git("reset", "--hard")
    jax.git("clean", "--force")
    assert name in refusal(over_it)


def test_a_full_build_with_another_xla_is_no_base(jax, full_build, refusal):
    jax.append("../xla/WORKSPACE")
    xla = jax.root.with_name("xla")
    assert str(xla) in refusal(full_build(f"--local_xla_path={xla}"))


def test_a_base_that_is_missing_or_no_wheel_is_refused(jax, refusal, base):
    wheel = jax.write_jaxlib(base)
    assert "not a folder" in refusal(f"--prebuilt_xla={base}/missing")
    assert "not a folder" in refusal(f"--prebuilt_xla={wheel}")
    assert "no jaxlib wheel" in refusal(f"--prebuilt_xla={jax.root}")
    wheel.write_bytes(wheel.read_bytes()[:-100])
    assert f"Cannot read {wheel}" in refusal(f"--prebuilt_xla={base}")


@pytest.mark.parametrize("lacking", ["RECORD", "METADATA", "WHEEL", "c_api.h"])
def test_an_incomplete_base_is_refused_before_bazel_runs(jax, configure, base, lacking):
    wheel = jax.write_jaxlib(base)
    write_zip(wheel, {n: c for n, c in members_of(wheel).items() if not n.endswith(lacking)})
    done = configure()
    assert done.status == 2, done.err
    assert str(wheel) in done.err


def test_a_base_that_was_built_from_edited_sources_is_refused(jax, configure, base):
    jax.append("jaxlib/init.py")
    assert configure().status == 0
    jax.write_jaxlib(base, {"jaxlib/dense.py": b"EDITED = True\n"})
    done = configure()
    assert done.status == 2
    assert "jaxlib/dense.py" in done.err
    assert "built from edited sources" in done.err


def test_a_python_file_that_the_wheel_would_lack_is_refused(jax, configure):
    jax.append("jaxlib/extra.py")
    jax.replace("jaxlib/BUILD", '"init.py",', '"init.py", "extra.py",')
    done = configure()
    assert done.status == 2
    assert "jaxlib/extra.py" in done.err


def test_every_spelling_of_the_setting(jax, run, base, monkeypatch):
    def source(*flags):
        done = run("--dry_run", "--json", "--skip_checks", *flags)
        assert done.status == 0, done.err
        if "Compiling" not in done.err:
            return None
        return "published" if f"jaxlib-{ABI}" in done.out else "folder"

    for flags in (["--prebuilt_xla"], ["--prebuilt-xla", JAXLIB], ["--prebuilt_xla=True"]):
        assert source(*flags) == "published"
    shutil.copytree(base, jax.root / "true")
    for flags in (["--prebuilt_xla", "../base"], ["--prebuilt_xla=~/base"], ["--preb=./true"]):
        assert source(*flags) == "folder"

    monkeypatch.chdir(jax.root / "jaxlib")  # A path in the file is from the file's own folder.
    for value, expected in (("false", None), ("true", "published"), ('"../base"', "folder")):
        (jax.root / "jaxlib-builder.toml").write_text(f"prebuilt_xla = {value}\n")
        assert source() == expected
    for value, expected in (("0", None), (str(base), "folder"), ("1", "published")):
        monkeypatch.setenv("JAXLIB_BUILDER_PREBUILT_XLA", value)
        assert source() == expected
    assert source("--prebuilt_xla=false") is source("--prebuilt_xla=") is None


def test_a_full_build_says_when_this_would_serve(jax, run):
    def advice(*flags):
        done = run("--dry_run", "--skip_checks", *flags)
        assert done.status == 0, done.err
        return [line for line in done.err.splitlines() if "--prebuilt_xla" in line]

    jax.append("jaxlib/cpu/dense.cc")
    (line,) = advice(f"{BOTH},jax-cuda-pjrt")
    assert f"{BOTH} --prebuilt_xla" in line
    assert advice("--prebuilt_xla") == []
    assert advice("--wheels=jax-cuda-pjrt") == []
    assert advice("--disable_nccl") == []
    assert advice("--wheel_type=release") == []
    assert advice("--python_version=3.14-ft") == []
    jax.append("jaxlib/gpu/jit.cc")
    assert len(advice()) == 1
    assert advice(BOTH) == []
    jax.append("jaxlib/cpu/BUILD", "cc_library(\n")
    assert advice() == []
    shutil.rmtree(jax.root / ".git")
    assert advice() == []


@pytest.mark.parametrize("source", ["jaxlib-builder.toml", "JAXLIB_BUILDER_PREBUILT_XLA"])
def test_a_release_over_a_prebuilt_xla_must_be_asked_for(jax, run, monkeypatch, source):
    def listed(*flags):
        return run("release", "--list", "--json", "--accelerators=cuda12", *flags)

    if source.endswith(".toml"):
        jax.append(source, "prebuilt_xla = true\n")
    else:
        monkeypatch.setenv(source, "1")
    assert listed().status == 2
    assert source in listed().err
    (asked,), (whole,) = (listed(f"--prebuilt_xla={on}").json["cells"] for on in (True, False))
    assert asked["name"] == f"cuda12-py{PYTHON}"
    assert asked["wheels"] == ["jaxlib", "jax-cuda-plugin"]
    assert whole["wheels"] == ["jaxlib", "jax-cuda-plugin", "jax-cuda-pjrt"]
