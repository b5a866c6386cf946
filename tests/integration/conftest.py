"""One clone and one Bazel server serve every test. Toolchains come from the usual store."""

import shutil
from pathlib import Path

import pytest

from jaxlib_builder.plan import state_dir_of
from jaxlib_builder.settings.host import Host
from support import BOTH, copy_checkout
from support.clone import Clone


@pytest.fixture(scope="session")
def fresh_clone(tmp_path_factory):
    clone = Clone(copy_checkout(tmp_path_factory.mktemp("clone").resolve() / "jaxlib-builder"))
    yield clone
    clone.run("--configure_only")
    clone.bazel("clean", "--expunge")  # Also stops the server.
    shutil.rmtree(state_dir_of(clone.root, Host.current()))


@pytest.fixture(scope="session")
def first_builds(fresh_clone, tmp_path_factory):
    """The reports of `--wheels=jaxlib` and then the main job, from a clone never built before."""
    cpu_only, both = fresh_clone.build("--wheels=jaxlib"), fresh_clone.build(BOTH)
    kept = tmp_path_factory.mktemp("wheels")
    for wheel in both["wheels"]:
        wheel["kept"] = Path(shutil.copy(wheel["path"], kept))
    return cpu_only, both


@pytest.fixture(scope="session")
def wheels(first_builds):
    return {wheel["selector"]: wheel["kept"] for wheel in first_builds[1]["wheels"]}


@pytest.fixture
def clone(fresh_clone, first_builds):
    """The clone, up to date with the main job, whatever the last test did to it."""
    fresh_clone.build(BOTH)
    return fresh_clone
