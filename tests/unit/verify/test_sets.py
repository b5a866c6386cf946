"""Wheels that are each sound, and may or may not belong together."""

import json

import pytest

from jaxlib_builder.verify import read_facts
from jaxlib_builder.verify.smoke import installable_groups
from support.wheels import checks, make_wheel


@pytest.fixture
def wheels(tmp_path):
    """Makes wheels from words such as `jaxlib-1.0-cp312`. A plugin pins its PJRT wheel."""

    def make(word):
        name, version, abi, machine = [*word.split("-"), "x86_64"][:4]
        name = name if name == "jaxlib" else f"jax_{name}"
        pin = f"Requires-Dist: {name.replace('plugin', 'pjrt')}=={version}" * ("plugin" in name)
        tag = f"{'py3' if abi == 'none' else abi.rstrip('t')}-{abi}-manylinux_2_27_{machine}"
        return make_wheel(tmp_path, f"{name}-{version}", tag=tag, metadata=pin)

    return lambda words: list(map(make, words.split()))


MATRIX = (
    "jaxlib-1-cp312 jaxlib-1-cp313 cuda12_plugin-1-cp312 cuda12_plugin-1-cp313 "
    "cuda13_plugin-1-cp313 cuda12_pjrt-1-none cuda13_pjrt-1-none"
)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (MATRIX, []),
        ("cuda12_plugin-1-cp312", []),
        ("jaxlib-1-cp312 jaxlib-2-cp312 cuda12_plugin-1-cp312 cuda12_plugin-2-cp312", []),
        ("jaxlib-1.dev0+selfbuilt-cp312 cuda12_plugin-1.dev5-cp312", []),
        ("jaxlib-2-cp312 rocm7_plugin-1-cp312 rocm7_pjrt-1-none", []),
        ("jaxlib-2-cp312 cuda12_plugin-1-cp312", ["set-version"]),
        ("jaxlib-2-cp312 cuda12_pjrt-1-none", ["set-version"]),
        ("jaxlib-2-cp312 jaxlib-1-cp313 cuda12_plugin-1-cp312", ["set-version"]),
        ("cuda12_plugin-1-cp312 cuda12_pjrt-2-none", ["set-version"]),
        ("rocm7_plugin-1-cp312 rocm7_pjrt-2-none", ["set-version"]),
        ("cuda12_plugin-1-cp312 cuda13_pjrt-1-none", ["set-version"]),
        ("jaxlib-1-cp313 cuda12_plugin-1-cp312", ["set-abi"]),
        ("jaxlib-1-cp313t rocm7_plugin-1-cp313", ["set-abi"]),
        ("cuda12_plugin-1-cp312 cuda12_pjrt-1-none-aarch64", ["set-abi"]),
    ],
)
def test_versions_and_tags(wheels, words, expected):
    assert checks(*wheels(words)) == expected


def test_a_requirement_of_an_extra_binds_nothing(tmp_path):
    jax = make_wheel(tmp_path, "jax-2", metadata="Requires-Dist: jaxlib==1; extra == 'oldest'")
    assert checks(jax, make_wheel(tmp_path, "jaxlib-2")) == []


def test_jax_works_with_a_snapshot_of_the_jaxlib_that_it_requires(tmp_path):
    jax = make_wheel(tmp_path, "jax-2.dev5", metadata="Requires-Dist: jaxlib>=2,<=2")
    assert checks(jax, make_wheel(tmp_path, "jaxlib-2.dev0+selfbuilt")) == ["set-version?"]
    assert checks(jax, make_wheel(tmp_path, "jaxlib-3.dev0")) == ["set-version"]


def test_two_distributions_cannot_own_one_file(tmp_path):
    one, newer = (make_wheel(tmp_path, stem, {"x/y.py": b""}) for stem in ("a-1", "a-2"))
    assert checks(one, newer) == []
    other = make_wheel(tmp_path, "b-1", {"b-1.data/purelib/x/y.py": b""})
    assert checks(one, other) == ["file-conflict"]


def kernel_wheel(folder, stem, headers, *requires):
    record = json.dumps({"schema": 1, "options": {}, "components": {"xla_ffi": headers}})
    lines = [
        *(f"Requires-Dist: {each}" for each in requires),
        *(f"Provides-Extra: {each}" for each in "ab"),
    ]
    return make_wheel(
        folder, stem, metadata="\n".join(lines), dist_info={"jaxlib-builder.json": record}
    )


@pytest.mark.parametrize(
    ("headers", "requires", "expected"),
    [
        ("0.8.0", "jaxlib>=0.4.38", []),
        ("0.10.2", "jaxlib~=0.9.1", []),
        ("0.10.2", "jaxlib>=0.9.0", ["ffi-version"]),
        ("0.6.2", "jaxlib", ["ffi-version"]),
        ("0.12.2", "jaxlib>=0.12.1", ["ffi-version"]),
        ("0.12.1", "jax>=0.12.0", []),
        ("0.12.1", "jax>=0.11.2", ["ffi-version"]),
        ("9.0", "jaxlib>=8", ["ffi-version?"]),
    ],
)
def test_the_oldest_jaxlib_fits_the_ffi(tmp_path, headers, requires, expected):
    assert checks(kernel_wheel(tmp_path, "k-1", headers, requires)) == expected


@pytest.mark.parametrize(
    ("requires", "fits"),
    [
        (["jax>=0.8.1; extra == 'a'", "pytest; extra == 'b'"], True),
        (["jax", "jaxlib>=0.8.1; extra == 'a'"], True),
        (["jax>=0.7; extra == 'a'", "jaxlib>=0.9; extra == 'a'"], True),
        (["jax>=0.8.1", "jax>=0.7; extra == 'a'"], True),
        (["jax>=0.7", "jax>=0.8.1; extra == 'a'"], False),
        (["jax>=0.8.1; extra == 'a'", "jax>=0.7; extra == 'b'"], False),
        (["jax>=0.8.1; extra == 'a'", "jax; extra == 'b'"], False),
        (["jax>=0.8.1; extra == 'a' and python_version < '3'"], False),
    ],
)
def test_extras_give_the_oldest_jaxlib_where_plain_dependencies_do_not(tmp_path, requires, fits):
    wheel = kernel_wheel(tmp_path, "k-1", "0.8.1", *requires)
    assert checks(wheel) == ([] if fits else ["ffi-version"])


@pytest.mark.parametrize(
    ("stem", "requires"), [("k_cuda12-1", "k>=1"), ("k_cuda12-1", "numpy==2"), ("k_more-1", "k==1")]
)
def test_only_a_plugin_may_leave_jaxlib_to_another_wheel(tmp_path, stem, requires):
    assert checks(kernel_wheel(tmp_path, stem, "0.9.1", requires)) == ["ffi-version"]


def test_a_kernel_plugin_takes_its_oldest_jaxlib_from_its_project(tmp_path):
    plugin = kernel_wheel(tmp_path, "k_cuda12-1", "0.9.1", "k==1")
    assert checks(plugin) == []
    assert checks(plugin, kernel_wheel(tmp_path, "k-1", "0.6.2", "jaxlib>=0.6.2")) == [
        "ffi-version"
    ]


def test_a_matrix_is_smoke_tested_one_python_and_toolkit_at_a_time(wheels):
    paths = wheels(MATRIX)
    groups = installable_groups(list(map(read_facts, paths)))
    chosen = [sorted(paths.index(wheel.path) for wheel in group) for group in groups]
    assert chosen == [[0, 2, 5], [1, 3, 5], [1, 4, 6]]


def test_plugins_for_two_gpus_may_hold_one_module(tmp_path):
    stems = ("k-1", "k_cuda12-1", "k_cuda13-1")
    own, *plugins = (make_wheel(tmp_path, stem, {"k/_gpu.py": b""}) for stem in stems)
    assert checks(*plugins) == ["file-conflict?"]
    assert checks(own, plugins[0]) == ["file-conflict"]


def test_markers_are_judged_for_a_python_that_installs_both_wheels(tmp_path):
    needs = "Requires-Dist: numpy<2; python_version < '3.9'\n"
    needs += "Requires-Dist: numpy>=2; python_version >= '3.9'\n"
    wheel = make_wheel(tmp_path, tag="cp37-abi3-manylinux_2_27_x86_64", metadata=needs)
    assert checks(wheel, make_wheel(tmp_path, "numpy-2.1")) == []
    assert checks(wheel, make_wheel(tmp_path, "numpy-1.26")) == ["set-version"]
