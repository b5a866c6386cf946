import json
import sys
import tarfile
import zipfile

from support import BOTH, CHECKOUT, copy_checkout, snapshot
from support.clone import run


def test_the_sdist_and_the_wheel_made_from_it_are_whole(tmp_path):
    source = copy_checkout(tmp_path / "source")
    files = {name for name, content in snapshot(source).items() if content is not None}
    run(sys.executable, "-m", "build", f"--outdir={tmp_path}", cwd=source)

    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        assert files - {name.partition("/")[2] for name in sdist.getnames()} <= {
            ".ci/run",
            ".gitignore",
        }
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        modules = {
            name for name in files if name.startswith("jaxlib_builder/") and name.endswith(".py")
        }
        assert modules <= set(wheel.namelist())
        wheel.extractall(tmp_path / "installed")

    plan = (
        sys.executable,
        "-m",
        "jaxlib_builder",
        BOTH,
        "--dry_run",
        "--json",
        f"--workspace={source}",
    )
    installed, checked_out = (
        run(*plan, cwd=cwd).stdout for cwd in (tmp_path / "installed", CHECKOUT)
    )
    assert json.loads(installed) == json.loads(checked_out)
