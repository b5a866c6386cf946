"""Which wheels --prebuilt_xla builds over, and how it is asked for."""

import shutil

import pytest

from support import BOTH, members_of, write_zip
from support.prebuilt_jax import ABI, PLUGIN, PYTHON, TAG, VERSION, named_files
from support.releases import commit_all
from support.wheels import make_wheel

JAXLIB, PLUGIN_ALONE = "--wheels=jaxlib", "--wheels=jax-cuda-plugin"
OTHER_TAG = "cp310-cp310-manylinux_2_27_x86_64"


def test_the_base_is_the_newest_release_in_the_history(jax, plan, base, tmp_path, publish):
    def released(version):
        jax.append("jaxlib/core.cc")
        jax.append("jax/version.py")
        return version, commit_all(jax.root), jax.write_jaxlib(tmp_path / version, version=version)

    jax.replace("jax/version.py", VERSION, "0.9.9")
    behind, ahead = released("0.9.2"), released("0.9.3")
    jax.git("reset", "--hard", behind[1])
    later = ((version, commit, wheel.parent) for version, commit, wheel in (behind, ahead))
    publish((VERSION, jax.release, base), *later)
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


def test_a_base_of_unknown_revision_is_refused(jax, accepted, refusal, base, publish):
    jax.write_jaxlib(base, commit=None)
    assert "does not say which commit" in refusal(f"--prebuilt_xla={base}")
    publish((VERSION, jax.release, base))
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
