import re
import shutil
from pathlib import Path

import pytest

from jaxlib_builder.plan import DiskUse
from jaxlib_builder.preflight import storage
from jaxlib_builder.system import limits, process
from jaxlib_builder.workspaces.jax import checks
from support.jax_shaped import BUILD, write_checkout
from support.preflight import write


@pytest.fixture(autouse=True)
def programs(tmp_path, monkeypatch, no_processes_or_downloads):
    """The folder that is PATH. A program's file says what it is and, after "no", what fails."""

    def ask(arguments, given="", cwd=None):
        found = shutil.which(arguments[0])
        text = Path(found).read_text() if found else None
        if text and given == "__clang_major__\n":
            return text.split()[1] if text.startswith("clang") else given
        if text and "-print-libgcc-file-name" in arguments:
            return "/usr/lib/gcc/x86_64-linux-gnu/14/libgcc.a"
        lacking = set(re.findall(r"\bno (\S+)", text or ""))
        return None if lacking & {*arguments, *given.split()} else text

    folder = tmp_path / "bin"
    for name in ("xxd", "ar"):
        write(folder / name)
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setattr(process, "ask", ask)
    monkeypatch.setattr(limits, "_HIERARCHIES", tmp_path / "cgroup")
    monkeypatch.setattr(storage, "_MOUNTS", tmp_path / "mounts")
    monkeypatch.setattr(DiskUse, "__init__", lambda use: vars(use).update(size=1, files=1))
    monkeypatch.setattr("jaxlib_builder.workspaces.jax._WITH_XLA", DiskUse())
    monkeypatch.setattr(storage, "_GROWTH", 0)
    monkeypatch.setattr(checks, "USUAL_ROCM", tmp_path / "opt" / "rocm")
    return folder


@pytest.fixture
def jax(run, tmp_path):
    def dry_run(*arguments, generation=BUILD, command=("build", "--dry_run")):
        root = tmp_path / generation
        if not root.exists():
            write_checkout(root, generation)
        return run(*command, f"--workspace={root}", "--python_version=3.12", "--json", *arguments)

    return dry_run
