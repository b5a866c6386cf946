"""The sources that a wheel records, and what `verify` and a build make of them."""

import json
from pathlib import Path

import pytest

from jaxlib_builder.output.stale import set_aside_stale_wheels
from jaxlib_builder.wheels.sources import source_digest, source_digests
from support import snapshot
from support.projects import write_files
from support.wheels import checks, make_wheel

NOW, BEFORE = source_digest(b"now"), source_digest(b"before")


def wheel(folder, stem, sources, files=None, **options):
    """With `sources` as None, its record is one of the first."""
    record = {"schema": 1, "options": {}, "components": {}}
    record |= {} if sources is None else {"sources": sources}
    described = {"jaxlib-builder.json": json.dumps(record)}
    return make_wheel(folder, stem, files, dist_info=described, **options)


def test_only_headers_that_are_included_count(tmp_path, monkeypatch):
    files = {
        "k/cpu.cc": '\ufeff#include "k/a.h"\n#include <vector>\n',
        "k/a.h": "  #  include <b.hpp>\n",
        "k/deep/b.hpp": '#include "../a.h"\n',
        "k/gpu_only.h": "",
        "k/by_macro.cc": "#include NAME\n",
    }
    monkeypatch.chdir(write_files(tmp_path, files))
    assert list(source_digests(list(files)[:4])) == ["k/a.h", "k/cpu.cc", "k/deep/b.hpp"]
    assert source_digests(files).keys() == files.keys()


@pytest.mark.parametrize(
    ("sources", "expected"),
    [({"shared.h": BEFORE}, ["set-sources"]), ({"shared.h": NOW, "gpu.cu": NOW}, []), (None, [])],
)
def test_verify_finds_a_mixed_pair(tmp_path, sources, expected):
    base = wheel(tmp_path, "k-1+mine", {"shared.h": NOW, "cpu.cc": NOW})
    plugin = wheel(tmp_path, "k_cuda12-1", sources, metadata="Requires-Dist: k==1")
    assert [check for check in checks(base, plugin) if check.startswith("set-")] == expected


@pytest.fixture
def dist(tmp_path):
    write_files(tmp_path, dict.fromkeys(("shared.h", "cpu.cc", "gpu.cu"), "now"))
    (tmp_path / "dist").mkdir()
    return tmp_path / "dist"


def after_a_cpu_build(dist):
    fresh = wheel(dist, "k-1", {"shared.h": NOW, "cpu.cc": NOW}, {"k/a.py": b"now"})
    return set_aside_stale_wheels([fresh], dist, dist.parent, {})


def test_wheels_of_earlier_sources_are_moved_whole(dist):
    stale = [
        wheel(dist, "k_cuda12-1", {"shared.h": BEFORE}),
        wheel(dist, "k_cuda13-1+mine", {"shared.h": NOW, "gpu.cu": BEFORE}),
        wheel(dist, "k_rocm6-1", {"deleted.h": NOW}),
        wheel(dist, "k_rocm7-1", None),
        wheel(dist, "k-1", {"shared.h": NOW}, {"k/a.py": b"before"}, tag="py3-none-any"),
    ]
    contents = {path.name: path.read_bytes() for path in stale}
    assert after_a_cpu_build(dist) == sorted(contents)
    assert snapshot(dist / ".stale") == contents
    assert len(list(dist.glob("*.whl"))) == 1


@pytest.mark.parametrize(("digest", "is_stale"), [(NOW, False), (BEFORE, True)])
def test_a_wheel_for_another_cpu_may_have_other_generated_files(dist, digest, is_stale):
    tag = "py3-none-manylinux_2_17_aarch64"
    other = wheel(dist, "k-1", {"shared.h": digest}, {"k/a.py": b"for Arm"}, tag=tag)
    assert after_a_cpu_build(dist) == [other.name] * is_stale


def test_current_wheels_and_all_others_stay(dist):
    wheel(dist, "k_cuda12-1", {"shared.h": NOW, "gpu.cu": NOW})
    wheel(dist, "k-1", {"shared.h": NOW}, {"k/a.py": b"now", "k/_m.so": b""}, tag="py3-none-any")
    wheel(dist, "k_cuda12-0.9", {"shared.h": BEFORE})
    wheel(dist, "other-1", {"shared.h": BEFORE})
    make_wheel(dist, "k_cuda13-1")
    Path(dist, "k_rocm6-1-py3-none-any.whl").write_text("No zip file.")
    assert after_a_cpu_build(dist) == []


@pytest.mark.parametrize(("packed", "is_stale"), [(b"before", True), (b"now", False)])
def test_an_edited_package_file_outdates_the_wheel_beside_a_new_plugin(dist, packed, is_stale):
    write_files(dist.parent, {"src/k/a.py": "now"})
    base = wheel(dist, "k-1", {"shared.h": NOW}, {"k/a.py": packed})
    plugin = wheel(dist, "k_cuda12-1", {"shared.h": NOW})
    moved = set_aside_stale_wheels([plugin], dist, dist.parent, {"k/a.py": "src/k/a.py"})
    assert moved == [base.name] * is_stale
