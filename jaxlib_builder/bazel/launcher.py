"""The start of every Bazel command line.

conda-forge's Bazel runs only from the install base that it ships with, and needs to be given a JDK.
The install base stays out of the rc file, where it would break any other Bazel.
"""

from pathlib import Path

# Not bin/bazel, a script that splits its arguments at spaces.
_REAL_PROGRAM = "bin/bazel-real"


def provisioned_launcher(toolchain: Path) -> tuple[str, ...]:
    return (str(toolchain / _REAL_PROGRAM), f"--install_base={toolchain / 'install_base'}")


def users_launcher(program: Path) -> tuple[str, ...]:
    prefix = program.resolve().parent.parent
    install_bases = list(prefix.glob("share/bazel/install/*/"))
    if len(install_bases) == 1 and (prefix / "lib" / "jvm").is_dir():
        if program.resolve() == prefix / "bin" / "bazel" and (prefix / _REAL_PROGRAM).is_file():
            program = prefix / _REAL_PROGRAM
        return (str(program), f"--install_base={install_bases[0]}", jdk_option(prefix))
    return (str(program),)


def jdk_option(prefix: Path) -> str:
    return f"--server_javabase={prefix / 'lib' / 'jvm'}"
