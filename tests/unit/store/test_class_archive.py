"""Which builds have Bazel's JVM keep an archive of its classes."""

import os

import pytest

from jaxlib_builder.bazel.startup import CLASS_ARCHIVE
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import choose_bazel


@pytest.fixture
def keeps_an_archive(monkeypatch):
    monkeypatch.setenv("PATH", "")

    def answer(*, prefer_path):
        bazel = choose_bazel(Settings(), Host.current(), "7.7.1", prefer_path=prefer_path)
        return any(str(bazel.locked_folder / CLASS_ARCHIVE) in each for each in bazel.startup)

    return answer


def test_only_a_workspace_that_prefers_the_lock_keeps_one(keeps_an_archive):
    assert keeps_an_archive(prefer_path=False)
    assert not keeps_an_archive(prefer_path=True)


def test_a_read_only_store_keeps_none(keeps_an_archive, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    assert not keeps_an_archive(prefer_path=False)
