"""What a user made with the first release, in tests/stored, still works with this one."""

import json
import os
import shutil
import sys

from support import BOTH, CHECKOUT, STORED
from support.clone import Clone
from support.processes import run
from support.releases import checked_manifest, commit_all, install_from_index
from support.small import disposed

USE_BOTH_KERNELS = """
import jax, my_kernels
print(jax.grad(my_kernels.softsign)(1.0), *my_kernels.split(jax.numpy.array([1.0, 2.0]), at=1.5))
"""


class Project(Clone):
    def run(self, *arguments, **options):
        return run(sys.executable, CHECKOUT / "build", *arguments, cwd=self.root, **options)


def test_the_first_tutorials_project_builds_and_releases_beside_its_first_version(tmp_path):
    root, one_gpu = tmp_path.resolve() / "my-kernels", "--cuda_compute_capabilities=sm_90"
    shutil.unpack_archive(STORED / "project.tar.gz", root)
    folder = shutil.copytree(STORED / "release", root / "dist" / "release")
    pyproject = root / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace('version = "0.1.0"', 'version = "0.2.0"'))
    commit_all(root)
    with disposed(Project(root)) as project:
        assert len(project.build(BOTH, one_gpu)["wheels"]) == 2
        project.run("release", one_gpu)
    assert run("git", "status", "--porcelain", cwd=root).stdout == ""

    manifest = checked_manifest(folder)
    first = json.loads((STORED / "release" / "manifest.json").read_text())
    assert (manifest["version"], manifest["complete"]) == ("0.2.0", True)
    (kept,) = manifest["other_releases"]
    for release in (first, kept):  # The values of private options are taken out on each write.
        (cell,) = release["cells"]
        cell["options"] = [option.partition("=")[0] for option in cell["options"]]
    assert {"schema": 1, "format": first["format"], **kept} == first  # With each file's hash.

    index = (folder / "simple").as_uri()
    old = install_from_index(index, tmp_path / "old", "--python-version=3.11", "my-kernels==0.1.0")
    new = install_from_index(index, tmp_path / "new", "my-kernels")
    assert (old, new) == (["my_kernels-0.1.0"], ["my_kernels-0.2.0"])
    used = run(sys.executable, "-c", USE_BOTH_KERNELS, cwd=tmp_path / "new")
    assert used.stdout.strip() == "0.25 [1.  1.5] [0.  0.5]"


def test_the_first_bundle_installs_offline(tmp_path):
    environment = os.environ | {"JAXLIB_BUILDER_CACHE_DIR": str(tmp_path)}
    command = ("-m", "jaxlib_builder", "toolchains", "import", "--offline", STORED / "bundle.tar")
    run(sys.executable, *command, cwd=CHECKOUT, env=environment)
    assert list(tmp_path.glob("toolchains/nanobind-2.15.0-*/**/nanobind.h"))
