"""The start of every Bazel command line.

conda-forge's Bazel runs only from the install base and JDK that it ships with. Those options
stay out of the rc file, where they would break any other Bazel.
"""

from pathlib import Path


def provisioned_launcher(toolchain: Path) -> tuple[str, ...]:
    # Not bin/bazel, a script that splits its arguments at spaces.
    program = toolchain / "bin" / "bazel-real"
    return (str(program), *_conda_options(toolchain, toolchain / "install_base"))


def users_launcher(program: Path) -> tuple[str, ...]:
    prefix = program.resolve().parent.parent
    install_bases = list(prefix.glob("share/bazel/install/*/"))
    if len(install_bases) == 1 and (prefix / "lib" / "jvm").is_dir():
        return (str(program), *_conda_options(prefix, install_bases[0]))
    return (str(program),)


def _conda_options(prefix: Path, install_base: Path) -> tuple[str, ...]:
    return (f"--install_base={install_base}", f"--server_javabase={prefix / 'lib' / 'jvm'}")
