"""docs/tutorials/ship-your-own-kernels.md, run as it stands, and the project that it leaves."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import uuid

import pytest
from packaging.tags import Tag
from packaging.version import Version

from jaxlib_builder.settings.host import Host
from jaxlib_builder.wheels.writer import write_wheel
from support import BOTH, CHECKOUT, members_of, snapshot
from support.author import Author, traces_of
from support.clone import Clone, toolchain
from support.rocm import rocm_path

UV = (sys.executable, "-m", "uv")
SOFTSIGN_OF_ONE = "import my_kernels; print(my_kernels.softsign(1.0))"


@pytest.fixture(scope="module")
def author(tmp_path_factory):
    author = Author(tmp_path_factory.mktemp("author").resolve())
    try:
        author.follow_the_tutorial()
        yield author
    finally:
        author.clean_up()


@pytest.fixture(scope="module")
def with_url(author):
    """Changes the text of pyproject.toml so that an isolated build finds the tool's wheel."""
    folder = author.home / "tool-wheel"
    author.run(*UV, "build", "--wheel", f"--out-dir={folder}", author.home / "tool")
    (wheel,) = folder.glob("*.whl")
    return lambda text: re.sub(r'file:///set-[^"]*', wheel.as_uri(), text)


@pytest.fixture
def fresh_copy(author, tmp_path):
    author.run("git", "clone", "--quiet", author.project, tmp_path / "copy")
    return tmp_path / "copy"


def test_the_tutorial_ends_with_the_gpu_wheel_installed_from_the_index(author):
    assert "2 passed" in author.transcript
    assert "[0.  1.  1.5 1.5] [0.  0.  0.5 1.5]" in author.transcript
    assert author.transcript.splitlines()[-1] == "0.25"
    code = "import my_kernels_cuda12._kernels as k; print(*sorted(h[:2] for h in k.handlers()))"
    handlers = author.run(author.home / "user" / "bin" / "python", "-c", code).stdout
    assert handlers == "('softsign', 'CUDA') ('split', 'CUDA')\n"


def test_the_kernels_keep_a_sharded_batch_sharded(author):
    code = """
import jax, numpy as np, my_kernels
from jax.sharding import Mesh, NamedSharding, PartitionSpec
jax.config.update("jax_num_cpu_devices", 8)
x = np.arange(64, dtype="f4").reshape(16, 4)
x = jax.device_put(x, NamedSharding(Mesh(jax.devices("cpu"), "batch"), PartitionSpec("batch")))
gradient = jax.grad(lambda x: (my_kernels.softsign(x) ** 2).sum())
for function in (my_kernels.softsign, gradient, lambda x: my_kernels.split(x, at=3)[0]):
    compiled = jax.jit(function).lower(x).compile()
    print("all-gather" in compiled.as_text(), compiled(x).addressable_data(0).shape)
"""
    said = author.run(author.home / "user" / "bin" / "python", "-c", code).stdout
    assert said == "False (2, 4)\n" * 3


def test_tracked_files_name_no_path_of_this_machine_and_builds_dirty_none(author):
    assert author.run("git", "status", "--porcelain").stdout == ""
    names = author.run("git", "ls-files").stdout.split()
    text = "".join((author.project / name).read_text() for name in names)
    assert re.findall(r"file:\W*\w+", text) == ["file:///set"]
    for path in (author.home, CHECKOUT, Host.current().cache_dir):
        assert str(path) not in text


def test_the_generated_files_pass_their_linters(author, fresh_copy):
    tools = toolchain("devtools") / "bin"
    checks = [
        (tools / "actionlint", f"-shellcheck={tools / 'shellcheck'}"),
        (tools / "buildifier", "-mode=check", "BUILD.bazel", "WORKSPACE"),
        (
            *(tools / "clang-format", "--dry-run", "--Werror"),
            *(f"--style=file:{CHECKOUT / '.clang-format'}", *fresh_copy.glob("kernels/*")),
        ),
        (sys.executable, "-m", "ruff", "check"),
        (sys.executable, "-m", "ruff", "format", "--check"),
    ]
    for check in checks:
        author.run(*check, cwd=fresh_copy)


@pytest.mark.thorough
def test_plain_bazel_runs_no_action_after_the_command_line(author):
    report = json.loads(author.run("jaxlib-builder", BOTH, "--json").stdout)
    (command,) = report["commands"]
    said = author.run(*command).stderr
    assert re.search(r"INFO: \d+ process(es)?: (\d+ disk cache hit, )?\d+ internal\.", said), said
    assert "discarding analysis cache" not in said


def test_the_same_source_builds_for_rocm(author, tmp_path):
    rocm = (
        "--wheels=jax-rocm-plugin",
        f"--rocm_path={rocm_path()}",
        "--rocm_amdgpu_targets=gfx90a",
    )
    done = author.run("jaxlib-builder", *rocm, f"--output_path={tmp_path}", "--json")
    (wheel,) = json.loads(done.stdout)["wheels"]
    assert wheel["gpu_code"]["gfx"] == ["gfx90a"]


def test_python_edits_reach_an_editable_install_at_once(author):
    new = author.project / "src" / "my_kernels" / "new.py"
    edit = Clone(author.project).edited
    new.write_text("ANSWER = 42\n")
    try:
        with edit("src/my_kernels/__init__.py", lambda text: text + "from .new import ANSWER\n"):
            assert author.python("import my_kernels; print(my_kernels.ANSWER)") == "42"
    finally:
        new.unlink()


@pytest.mark.thorough
def test_a_kernel_edit_reaches_it_with_a_rebuild_alone(author):
    edit = Clone(author.project).edited
    with edit("kernels/softsign.h", lambda text: text.replace("/ (1 + (x", "/ (3 + (x")):
        author.run("jaxlib-builder", BOTH, "--editable")
        assert author.python(SOFTSIGN_OF_ONE) == "0.25"
    author.run("jaxlib-builder", BOTH, "--editable")


@pytest.mark.thorough
def test_pip_installs_a_plugins_editable_folder_with_no_other_package(author):
    report = json.loads(author.run("jaxlib-builder", BOTH, "--editable", "--json").stdout)
    folders = [author.project / "dist" / name for name in ("my_kernels", "my_kernels_cuda12")]
    assert [wheel["path"] for wheel in report["wheels"]] == list(map(str, folders))
    author.run("pip", "install", "--no-index", "-e", folders[1])
    code = f"{SOFTSIGN_OF_ONE}; import sys; print(sys.modules['my_kernels_cuda12'].__file__)"
    assert author.python(code) == f"0.5\n{folders[1]}/my_kernels_cuda12/__init__.py"


def test_pip_installs_the_project_as_editable(author):
    author.run("pip", "install", "--no-build-isolation", "--no-deps", "-e", ".")
    assert author.python(SOFTSIGN_OF_ONE) == "0.5"


@pytest.mark.thorough
def test_other_suffixes_a_readme_and_a_later_jaxlib_need_no_change_to_the_rules(author, tmp_path):
    new = {"kernels/more/a.cpp": f"// {uuid.uuid4()}", "kernels/a.cuh": "", "README.md": "Mine."}
    edit = Clone(author.project).edited
    for name, text in new.items():
        (author.project / name).parent.mkdir(exist_ok=True)
        (author.project / name).write_text(text)
    try:
        with (
            edit("kernels/gpu.cu", lambda text: text + '#include "kernels/a.cuh"\n'),
            edit(
                "pyproject.toml",
                lambda text: text.replace('0.6.2"]', '0.8"]\nreadme = "README.md"'),
            ),
        ):
            done = author.run("jaxlib-builder", BOTH, f"--output_path={tmp_path}", "--json")
    finally:
        author.run("git", "clean", "--force", "-d")
    report = json.loads(done.stdout)
    assert "kernels/more/a.cpp" in report["actions"]["compiled"]
    metadata = members_of(report["wheels"][0]["path"])["my_kernels-0.1.0.dist-info/METADATA"]
    assert b"jaxlib>=0.8\n" in metadata
    assert metadata.endswith(b"Mine.")


def test_uv_installs_the_project_as_editable_in_isolation(author, with_url):
    python = f"--python={author.home / 'env'}"
    with Clone(author.project).edited("pyproject.toml", with_url):
        author.run(*UV, "pip", "install", python, "-e", ".")
    code = f"{SOFTSIGN_OF_ONE}; print(my_kernels.__file__)"
    assert author.python(code) == f"0.5\n{author.project}/src/my_kernels/__init__.py"


@pytest.mark.thorough
def test_pip_installs_the_wheel_that_config_settings_name_in_isolation(author, with_url, tmp_path):
    settings = ("-Cwheels=jax-cuda-plugin", "-Cwheel-type=release", "-Cwheel_version_suffix=rc1")
    install = ("pip", "install", "--no-deps", f"--target={tmp_path}", *settings, ".")
    with Clone(author.project).edited("pyproject.toml", with_url):
        author.run(*install)
    assert (tmp_path / "my_kernels_cuda12-0.1.0rc1.dist-info").is_dir()
    assert (tmp_path / "my_kernels_cuda12" / "_libkernels.so").is_file()


def test_build_makes_a_stamped_sdist_then_its_wheel_and_leaves_no_trace(
    author, with_url, fresh_copy, tmp_path
):
    (scratch := tmp_path / "scratch").mkdir()
    stamp = ("-Cwheel_type=nightly", "-Cwheel_build_date=2030-01-02")
    build = (sys.executable, "-m", "build", "--installer=uv", *stamp)
    with Clone(fresh_copy).edited("pyproject.toml", with_url):
        author.run(*build, cwd=fresh_copy, variables={"TMPDIR": str(scratch)})
    assert traces_of(scratch) == []
    assert traces_of(author.project)

    stem = "my_kernels-0.1.0.dev20300102"
    with tarfile.open(fresh_copy / "dist" / f"{stem}.tar.gz") as sdist:
        names = [name.partition("/")[2] for name in sdist.getnames()]
    assert names == sorted(["PKG-INFO", *author.run("git", "ls-files").stdout.split()])
    assert list(fresh_copy.glob(f"dist/{stem}-*.whl"))


@pytest.mark.parametrize("kind", ["wheel", "editable"])
def test_prepared_metadata_is_the_wheels(author, tmp_path, kind):
    code = f"""
import sys, jaxlib_builder.backend as b
name = b.prepare_metadata_for_build_{kind}(sys.argv[1])
print(name, b.build_{kind}(sys.argv[1], None, sys.argv[1] + "/" + name))
"""
    name, wheel = author.run("python", "-c", code, tmp_path).stdout.split()
    members = members_of(tmp_path / wheel)
    built = {k.removeprefix(f"{name}/"): v for k, v in members.items() if k.startswith(name)}
    del built["RECORD"]
    assert "WHEEL" in built
    assert {k: v for k, v in snapshot(tmp_path / name).items() if v is not None} == built


@pytest.mark.parametrize(
    "build", [(*UV, "build", "--wheel"), ("pip", "wheel", "--no-deps", ".")], ids=["uv", "pip"]
)
def test_an_isolated_build_without_a_url_runs_no_namesake(author, fresh_copy, tmp_path, build):
    stranger = {"jaxlib_builder/backend.py": b"raise SystemExit('the stranger ran')"}
    metadata = {"METADATA": b"Metadata-Version: 2.1\nName: jaxlib-builder\nVersion: 99\n"}
    tag = Tag("py3", "none", "any")
    write_wheel(tmp_path, "jaxlib_builder", Version("99"), tag, stranger, metadata)
    found = {"PIP_FIND_LINKS": str(tmp_path), "UV_FIND_LINKS": str(tmp_path)}
    done = subprocess.run(
        build, cwd=fresh_copy, env=author.environment | found, capture_output=True, text=True
    )
    assert done.returncode != 0
    assert "set-the-URL-of-jaxlib-builder" in done.stderr
    assert "stranger" not in done.stderr


@pytest.mark.thorough
def test_a_failed_install_names_the_cause_and_leaves_the_folder_as_it_was(author, fresh_copy):
    shutil.rmtree(fresh_copy / ".git")
    (fresh_copy / "BUILD.bazel").write_text('fail("unfinished")\n')
    before = snapshot(fresh_copy)
    install = ("pip", "install", "--no-build-isolation", "--no-deps", ".")
    said = author.run(*install, cwd=fresh_copy, status=1).stderr
    assert "Error in fail: unfinished" in said
    assert '.py", line' not in said
    assert snapshot(fresh_copy) == before
    assert traces_of(fresh_copy) == []
