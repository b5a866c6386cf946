"""The start of every Bazel command line.

conda-forge's Bazel runs only from the install base that it ships with, and needs to be given a JDK.
The install base stays out of the rc file, where it would break any other Bazel.
"""

from pathlib import Path


def provisioned_launcher(toolchain: Path) -> tuple[str, ...]:
    # Not bin/bazel, a script that splits its arguments at spaces.
    program = toolchain / "bin" / "bazel-real"
    return (str(program), f"--install_base={toolchain / 'install_base'}")


def users_launcher(program: Path) -> tuple[str, ...]:
    prefix = program.resolve().parent.parent
    install_bases = list(prefix.glob("share/bazel/install/*/"))
    if len(install_bases) == 1 and (prefix / "lib" / "jvm").is_dir():
        return (str(program), f"--install_base={install_bases[0]}", jdk_option(prefix))
    return (str(program),)


def jdk_option(prefix: Path) -> str:
    return f"--server_javabase={prefix / 'lib' / 'jvm'}"
