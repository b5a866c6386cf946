"""`explain`, remote execution and failures in JAX-shaped workspaces, under Bazel 6 and 7."""

import os
import sys
import uuid

import pytest

from support import CHECKOUT
from support.clone import Clone, toolchain
from support.jax_shaped import BUILD, RUN, write_checkout
from support.processes import run
from support.servers import casd, free_port
from support.small import disposed

# As JAX's .bazelrc has them.
RC = "build --announce_rc\nbuild --spawn_strategy=local\n"
COPY = '''\
_SCRIPT = """\\
[ "$MOOD" = doomed ] && kill -9 $$
while IFS= read -r line; do printf '%s\\\\n' "$line"; done < "$0" > "$1"
"""

def _impl(ctx):
    ctx.actions.run(
        executable = "/bin/sh",
        arguments = ["-c", _SCRIPT, ctx.file.src.path, ctx.outputs.out.path],
        inputs = [ctx.file.src],
        outputs = [ctx.outputs.out],
        mnemonic = "Copy",
        use_default_shell_env = True,
    )

copy = rule(_impl, attrs = {"src": attr.label(allow_single_file = True), "out": attr.output()})
'''
COPYING = """\
load("//:copy.bzl", "copy")
copy(name = "copy", src = "source.py", out = "make_wheel.py", visibility = ["//visibility:public"])
"""
pytestmark = pytest.mark.thorough


class Checkout(Clone):
    def run(self, *arguments, **options):
        return run(sys.executable, CHECKOUT / "build", *arguments, cwd=self.root, **options)


@pytest.fixture(scope="module", params=[RUN, BUILD])
def jax(request, tmp_path_factory):
    """Its wheel depends on one action that needs only a shell."""
    root = write_checkout(tmp_path_factory.mktemp("jax").resolve(), request.param)
    (root / "make_wheel.py").rename(root / "source.py")
    (root / "copy.bzl").write_text(COPY)
    for name, old, new in (
        ("BUILD.bazel", 'exports_files(["make_wheel.py"])', COPYING),
        (".bazelrc", "try-import", RC + "try-import"),
    ):
        (root / name).write_text((root / name).read_text().replace(old, new))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(toolchain("clang") / "bin"), prepend=os.pathsep)
        patch.setenv("JAXLIB_BUILDER_SKIP_CHECKS", "1")  # That clang is never called.
        patch.setenv("JAXLIB_BUILDER_PYTHON_VERSION", "3.12")
        patch.setenv("JAXLIB_BUILDER_DISK_CACHE", str(tmp_path_factory.mktemp("disk")))
        with disposed(Checkout(root)) as checkout:
            checkout.build()
            yield checkout


def edited(jax):
    return jax.edited("source.py", lambda text: f"{text}# {uuid.uuid4()}\n")


def mood(value):
    return f"--bazel_options=--action_env=MOOD={value}"


def test_explain_names_the_file_and_the_variable(jax):
    jax.build(mood("calm"))
    with edited(jax):
        jax.build(mood("glad"))
    said = jax.run("explain").stdout
    assert "file source.py changed" in said
    assert "environment variable MOOD changed from calm to glad" in said
    assert " s  Copy //:copy" in said.replace("@", "")


def test_an_executor_is_used_and_done_without(jax, tmp_path):
    # The stand-in for the wheel rule runs this machine's Python.
    flags = ("--bazel_options=--strategy=Action=local", "--remote_header=key=0pen-sesame")
    with edited(jax), casd(tmp_path / "server", executes=True) as server:
        done = jax.run(*flags, f"--remote_executor={server.url}", "--verbose")
        assert server.jobs_run == 1
    assert "--remote_header=key=<hidden>" in done.stderr
    output_base = (jax.root / "bazel-out").resolve().parents[2]
    logs = [(output_base / name).read_text() for name in ("java.log", "command.log")]
    assert "sesame" not in "".join([*logs, done.stdout, done.stderr])

    with edited(jax):
        done = jax.run(*flags, f"--remote_executor=grpc://127.0.0.1:{free_port()}")
    assert "warning: The remote executor" in done.stderr


def test_a_killed_action_is_explained_without_its_command_line(jax):
    said = jax.run(mood("doomed"), status=1).stderr
    assert "ran out of memory" in said
    assert "--jobs" in said
    assert "exec env" not in said
