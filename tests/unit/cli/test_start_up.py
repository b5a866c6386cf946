"""What a build imports before it starts Bazel, all of which a no-op build has to wait for."""

import sys
import threading
from importlib import import_module
from unittest import mock

import pytest

from jaxlib_builder.system import process

NOT_BEFORE_BAZEL = (
    *("auditwheel", "google.protobuf", "rattler", "rich", "setuptools_scm", "sqlite3", "tomlkit"),
    *("jaxlib_builder.binaries", "jaxlib_builder.output.publish", "jaxlib_builder.verify"),
    *("jaxlib_builder.wheels.writer", "jaxlib_builder.workspaces.jax", "requests", "zstandard"),
)


class ReachedBazel(BaseException):
    pass


def test_heavy_modules_wait_until_bazel_has_started(workspace, monkeypatch, capsys):
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(threading, "Timer", mock.Mock())  # On a slow machine, it would import some.
    with mock.patch.dict(sys.modules):
        for name in list(sys.modules):
            if name.startswith(("jaxlib_builder", *NOT_BEFORE_BAZEL)):
                del sys.modules[name]
        fresh_process = import_module(process.__name__)
        fresh_process.ask, fresh_process.run = process.ask, mock.Mock(side_effect=ReachedBazel)
        import_module("jaxlib_builder.store.store").Store.ensure = mock.Mock()
        with pytest.raises(ReachedBazel):
            import_module("jaxlib_builder.cli").run(
                ["--wheels=jaxlib,jax-cuda-plugin", "--skip_checks"]
            )
        assert "warning" not in capsys.readouterr().err  # A warning is drawn by rich.
        assert [name for name in NOT_BEFORE_BAZEL if name in sys.modules] == []
