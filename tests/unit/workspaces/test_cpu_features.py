"""Which CPU and compiler a build is for, however that is asked, in cache keys and releases."""

import re

import pytest

from jaxlib_builder.bazel.cache import options as caches
from jaxlib_builder.errors import RefusedError
from jaxlib_builder.release import policy
from jaxlib_builder.release.policy import Checker
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store import probes
from jaxlib_builder.targets.platform import KERNEL_PLATFORMS
from jaxlib_builder.workspaces import find_workspace
from jaxlib_builder.workspaces.matrix import plan_matrix
from support import CHECKOUT
from support.jax_shaped import BUILD, write_checkout
from support.projects import write_files
from support.wheels import make_wheel

NATIVE = ["build --copt=-march=native", "build --per_file_copt=a.cc@-march=native"]


def test_the_check_on_import_knows_every_feature_that_is_noted():
    headers = [CHECKOUT / f"toolchains/cc/cpu_note_{each.machine}.h" for each in KERNEL_PLATFORMS]
    noted = re.findall(
        r"^JAXLIB_BUILDER_NOTE\((\w+)", "".join(h.read_text() for h in headers), re.M
    )
    known = re.findall(r'\{"(\w+)", ', (CHECKOUT / "plugins/runtime/startup.cc").read_text())
    assert noted == known


@pytest.mark.parametrize("line", NATIVE)
def test_native_in_an_rc_file_is_in_the_key_and_is_not_released(workspace, line):
    (workspace / ".bazelrc").write_text(line)
    settings = Settings(wheel_type="release")
    plans = plan_matrix(find_workspace(workspace), settings, Host.current())
    assert any(caches.cpu_identity() in option for option in plans[0].options.shared)
    with pytest.raises(RefusedError, match="native CPU features"):
        policy.enforce(Stamp.of(settings, workspace), [], plans, print)


@pytest.mark.parametrize(("features", "warnings"), [('"avx"', 0), ('"avx", "avx2"', 1)])
def test_a_release_names_what_it_needs_beyond_avx(tmp_path, features, warnings):
    record = f'{{"options": {{}}, "components": {{}}, "cpu_features": [{features}]}}'
    wheel, said = make_wheel(tmp_path, dist_info={"jaxlib-builder.json": record}), []
    Checker(Host.current(), said.append, smokes=False).check([wheel], "3.12")
    assert sum("than jaxlib does: avx2." in str(notice) for notice in said) == len(said) == warnings


@pytest.fixture
def jax_options(plan, tmp_path, monkeypatch):
    root = write_checkout(tmp_path / "jax", BUILD)
    clang = write_files(tmp_path, ["llvm/bin/clang"]) / "llvm/bin/clang"
    clang.chmod(0o755)
    monkeypatch.setattr(probes, "clang_major", lambda _: 18)
    flags = (f"--workspace={root}", f"--clang_path={clang}", "--disk_cache=/a", "--skip_checks")
    return lambda: plan(*flags, "--python_version=3.12")["options"]


@pytest.mark.parametrize("file", ["bin/clang", "lib/libLLVM.so.18.1"])
def test_a_local_clang_is_in_a_jax_checkouts_keys_by_its_contents(jax_options, tmp_path, file):
    def keys(content):
        write_files(tmp_path / "llvm", {file: content})
        return [option for option in jax_options() if option.startswith("--action_env=")]

    assert keys("one") == keys("one") != keys("two")


def test_native_in_a_jax_checkouts_rc_file_is_in_the_key(jax_options, tmp_path):
    with (tmp_path / "jax" / ".bazelrc").open("a") as file:
        file.write(f"\n{NATIVE[0]}\n")
    assert any(caches.cpu_identity() in option for option in jax_options())


def test_the_default_cache_leaves_actions_alone_until_the_clang_changes(plan, tmp_path):
    root = write_checkout(tmp_path / "jax", BUILD)
    clang = write_files(tmp_path, ["llvm/bin/clang"]) / "llvm/bin/clang"

    def options_after(content):
        clang.write_text(content)
        flags = (f"--workspace={root}", f"--clang_path={clang}", "--python_version=3.12")
        options = plan(*flags, "--skip_checks")["options"]
        (root / ".jax_configure.bazelrc").write_text("".join(f"build {o}\n" for o in options))
        return options

    first, again, upgraded, later = map(options_after, ("18.0", "18.0", "18.1", "18.1"))
    assert (first, upgraded) == (again, later)
    assert "JAXLIB_BUILDER_CLANG" not in " ".join(first)
    assert [o.partition("=")[0] for o in upgraded if o not in first] == [
        "--disk_cache",
        "--action_env",
        "--host_action_env",
    ]
