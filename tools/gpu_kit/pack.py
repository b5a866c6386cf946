"""Packs one file that tests and times the kernels on a GPU machine with no network.

Run that file there with a Python that has JAX and SciPy: `python gpu-kit.pyz`. Flags that this
command does not know go to each build.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import zipapp
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILDER = (sys.executable, str(ROOT / "build"))
TUTORIAL = ROOT / "docs/tutorials/ship-your-own-kernels.md"


def build_wheels(project: Path, majors: list[str], flags: list[str], into: Path) -> None:
    """Builds a project's CPU wheel, and its plugin for each major version of CUDA."""
    into.mkdir(exist_ok=True)
    for major in majors:
        with tempfile.TemporaryDirectory() as built:
            choice = f"--cuda_major_version={major}", f"--output_path={built}"
            command = *BUILDER, "--wheels=jaxlib,jax-cuda-plugin", *choice, *flags
            subprocess.run(command, cwd=project, check=True)
            for wheel in Path(built).glob("*.whl"):
                shutil.copy(wheel, into)


def add_tutorial(kit: Path, majors: list[str], flags: list[str]) -> None:
    """Packs the wheels and tests of the tutorial's project, with the kernel that it adds."""
    (edits,) = re.findall(r"(?ms)^```sh\n(cat > .*?)^```", TUTORIAL.read_text())
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "my-kernels")
        subprocess.run([*BUILDER, "init", project], check=True)
        subprocess.run(["sh", "-ec", edits], cwd=project, check=True)
        try:
            build_wheels(project, majors, flags, kit / "wheels")
        finally:
            subprocess.run([*BUILDER, "bazel", "clean", "--expunge"], cwd=project, check=False)
        copy_python(project / "tests", kit / "tests/tutorial")


def add_pytest(kit: Path) -> None:
    """Packs pytest and what it needs, which are all pure Python."""
    download = "download", "--quiet", "--only-binary=:all:", f"--dest={kit / 'wheels'}", "pytest"
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)


def copy_python(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", ".*"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--cuda", nargs="+", choices=("12", "13"), default=["12", "13"])
    parser.add_argument("--output", type=Path, default=ROOT / "dist/gpu-kit.pyz")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        kit = Path(folder)
        build_wheels(ROOT, arguments.cuda, flags, kit / "wheels")
        add_tutorial(kit, arguments.cuda, flags)
        add_pytest(kit)
        copy_python(ROOT / "tests/kernels", kit / "tests/kernels")
        copy_python(ROOT / "benchmarks/kernels", kit / "benchmarks/kernels")
        shutil.copy(Path(__file__).with_name("run.py"), kit / "__main__.py")
        arguments.output.parent.mkdir(parents=True, exist_ok=True)
        zipapp.create_archive(kit, arguments.output)
    print(f"Packed {arguments.output}: {arguments.output.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
