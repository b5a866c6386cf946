"""The real toolchains: they run, and they serve a JAX checkout that has none of its own."""

import json
import os
import re
import shutil
import sys

import pytest

from jaxlib_builder.bazel.startup import (
    CLASS_ARCHIVE,
    QUICK_START,
    class_archive_options,
    discard_unfinished_class_archive,
    jdk_option,
    provisioned_launcher,
)
from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import CHECKOUT
from support.clone import toolchain
from support.jax_shaped import RUN, write_checkout
from support.mirror import PACKAGE, PINS, serving
from support.processes import run

REMOTE_RULE = """
def _remote(context):
    context.download({url!r}, "blob", sha256 = {sha256!r})
    context.file("BUILD")
    context.file("defs.bzl", "BLOB = 1")

remote = repository_rule(_remote)
"""
FORWARDED = {
    "cc": "cc_binary cc_import cc_library cc_toolchain cc_toolchain_suite",
    "java": "java_binary java_import java_runtime java_toolchain",
}
FORWARD = "def {0}(**arguments):\n    native.{0}(**arguments)\n"
PROGRAM = """
#include <iostream>
int main() { std::cout << "clang " << __clang_major__; }
"""


@pytest.mark.parametrize(
    ("name", "programs"),
    [
        ("bazel", ["bin/bazel-real", "install_base/linux-sandbox", "lib/jvm/lib/server/libjvm.so"]),
        ("clang", ["bin/clang", "bin/ld.lld", "bin/llvm-ar"]),
        ("cuda", ["bin/nvcc", "bin/cudafe++", "bin/fatbinary", "bin/ptxas", "nvvm/bin/cicc"]),
    ],
)
def test_the_locked_programs_take_only_glibc_from_the_machine(name, programs):
    folder = toolchain(name)
    listing = run("ldd", *((folder / program).resolve() for program in programs)).stdout
    found = re.findall(r"(\S+)\.so\S* => (.*)", listing)
    outside = {library for library, place in found if not place.startswith(str(folder))}
    assert outside <= {"libc", "libdl", "libm", "libpthread", "libresolv", "librt", "libutil"}


@pytest.mark.parametrize("version", ["7.6.1", "8.7.0"])  # Other tests build with the rest.
@pytest.mark.thorough
def test_a_locked_bazel_starts_even_from_a_copy_that_lost_its_dates(version, tmp_path):
    os.utime(toolchain("bazel", version) / "install_base" / "A-server.jar")
    folder = toolchain("bazel", version)
    (tmp_path / "WORKSPACE").touch()
    startup = (jdk_option(folder), f"--output_user_root={tmp_path / 'out'}", "--batch")
    assert version in run(*provisioned_launcher(folder), *startup, "version", cwd=tmp_path).stdout


def test_the_locked_jvm_writes_its_class_archive_once_and_replaces_a_damaged_one(tmp_path):
    java = toolchain("bazel", "7.7.1") / "lib" / "jvm" / "bin" / "java"
    options = [each.partition("=")[2] for each in (*QUICK_START, *class_archive_options(tmp_path))]
    # Without this one, the JVM refuses any option that it does not know.
    options.remove("-XX:+IgnoreUnrecognizedVMOptions")
    archive = tmp_path / CLASS_ARCHIVE

    def is_written_by_a_run():
        discard_unfinished_class_archive(tmp_path)
        assert run(java, *options, "--list-modules").stderr == ""
        is_new = archive.stat().st_mtime != 0
        os.utime(archive, (0, 0))
        return is_new

    assert is_written_by_a_run()
    assert not is_written_by_a_run()
    whole = archive.read_bytes()
    for damaged in (whole[: len(whole) // 2], bytes(4096) + whole[4096:], b""):
        archive.unlink()
        archive.write_bytes(damaged)
        os.utime(archive, (0, 0))
        assert is_written_by_a_run()


@pytest.fixture
def checkout(tmp_path):
    root = write_checkout(tmp_path.resolve() / "jax", RUN)
    # A machine with no clang and no Bazel, whatever this one has.
    (programs := tmp_path / "bin").mkdir()
    for folder in ("/usr/bin", "/bin"):
        for name in set(os.listdir(folder)) - set(os.listdir(programs)):  # noqa: PTH208
            if not name.startswith(("clang", "bazel")):
                (programs / name).symlink_to(f"{folder}/{name}")

    def command(*arguments, **options):
        environment = {**os.environ, "PATH": str(programs)}
        program = (sys.executable, CHECKOUT / "build")
        return run(*program, *arguments, cwd=root, env=environment, **options)

    command.root = root
    for name, version in {"bazel": "6.5.0", "local-clang": None}.items():
        toolchain(name, version)  # So that all it lacks offline is a repository.
    command("--version")  # Sets up its environment before pip is pointed at the mirror.
    yield command
    command("bazel", "clean", "--expunge")  # Also stops the server.
    shutil.rmtree(state_dir_of(root, Host.current()))


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def add_a_program(root):
    """For the C++ toolchain that Bazel detects, whose rules forward to two repositories."""
    rc = (root / ".bazelrc").read_text().replace("CPP_TOOLCHAIN=1", "CPP_TOOLCHAIN=0")
    for language, rules in FORWARDED.items():
        (folder := root / "forwarding" / language).mkdir(parents=True)
        (folder / "BUILD").touch()
        (folder / "defs.bzl").write_text("".join(map(FORWARD.format, rules.split())))
        rc += f"build --override_repository=rules_{language}={folder.parent}\n"
    (root / "forwarding" / "WORKSPACE").touch()
    (root / ".bazelrc").write_text(rc)
    (root / "main.cc").write_text(PROGRAM)
    append(root / "BUILD.bazel", 'cc_binary(name = "main", srcs = ["main.cc"])\n')


def add_a_download(root, url):
    """The wheels then need it. Bazel may download from loopback, and from nowhere else."""
    (root / "downloads.cfg").write_text("allow 127.0.0.1\n")
    allowed = f"build --experimental_downloader_config={root / 'downloads.cfg'}"
    rc = root / ".bazelrc"
    rc.write_text(
        rc.read_text().replace("common --experimental_repository_disable_download", allowed)
    )
    append(rc, f"build --repository_cache={root.parent / 'repositories'}\n")
    (root / "remote.bzl").write_text(REMOTE_RULE.format(url=url, sha256=PINS[PACKAGE][1]))
    append(root / "WORKSPACE", 'load("//:remote.bzl", "remote")\nremote(name = "remote")\n')
    tools = root / "jaxlib" / "tools" / "BUILD.bazel"
    tools.write_text(f'load("@remote//:defs.bzl", "BLOB")\n{tools.read_text()}')


def test_fetch_then_build_offline_with_the_locked_bazel_and_clang(checkout, monkeypatch):
    root, flag = checkout.root, "--python_version=3.12"
    add_a_program(root)
    with serving(monkeypatch) as mirror:
        add_a_download(root, f"{mirror.url}/{PACKAGE}")
        too_early = checkout(flag, "--offline", status=1)
        assert "download is disabled" in too_early.stderr, too_early.stderr
        assert "toolchains fetch" in too_early.stderr
        fetched = json.loads(checkout("toolchains", "fetch", flag, "--json").stdout)
        assert mirror.requests == [PACKAGE]
    assert [each["name"] for each in fetched["toolchains"]] == ["bazel", "local-clang"]
    assert not (root / "dist").exists()

    checkout(flag, "--offline")
    assert len(list((root / "dist").glob("jaxlib-*.whl"))) == 1
    assert checkout("bazel", "run", "//:main").stdout == "clang 18"
