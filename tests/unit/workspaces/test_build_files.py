from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxlib_builder.errors import RefusedError
from jaxlib_builder.workspaces.jax.build_files import (
    BuildGraph,
    Load,
    StarlarkFile,
    absolute_label,
    package_of,
    path_of,
)
from support.projects import write_files

WORDS = st.text("ab_-.+1", min_size=1, max_size=3)
PATHS = st.lists(WORDS, min_size=1, max_size=3).map("/".join)
PACKAGES = st.just("") | PATHS
REPOSITORIES = st.just("") | WORDS.map("@{}".format)


@given(REPOSITORIES, PACKAGES, PATHS, PACKAGES)
def test_a_whole_label_means_the_same_everywhere(repository, package, name, elsewhere):
    label = f"{repository}//{package}:{name}"
    assert absolute_label(label, elsewhere) == label
    assert package_of(label) == package
    assert path_of(label) == (f"{package}/{name}" if package else name)


@given(WORDS, PATHS, PATHS)
def test_short_labels_are_written_out(word, package, name):
    assert absolute_label(name, package) == f"//{package}:{name}"
    assert absolute_label(f":{name}", package) == f"//{package}:{name}"
    assert absolute_label(f"//{package}/{word}", name) == f"//{package}/{word}:{word}"
    assert absolute_label(f"@{word}", package) == f"@{word}//:{word}"


@pytest.mark.parametrize("label", ["@//lib:a", "@@//lib:a"])
def test_a_label_may_name_the_main_repository(label):
    assert absolute_label(label, "other") == "//lib:a"


@given(st.text("@/:a.*\0 ", max_size=8))
def test_any_text_in_an_attribute_can_be_followed(text):
    graph = BuildGraph(Path(__file__).with_name("absent"))
    assert graph.reach([absolute_label(text, "lib")], lambda _: True).targets == {}


PIECES = ["load(", "rule(", "name=", "srcs=", "select(", '"a"', "X", "%", "+", ",", ")", "{}", "\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.just("load()"))
def test_any_file_is_read_or_refused(text):
    with suppress(RefusedError):
        file = StarlarkFile(text, Path("BUILD"))
        assert all(isinstance(load, Load) for load in file.loads.values())
        assert all(target.definition for target in file.targets.values())


def test_loads_are_known_by_their_local_names():
    file = StarlarkFile('load(":a.bzl", "one", mine = "two")', Path("BUILD"), "lib")
    assert file.loads == {"one": Load("//lib:a.bzl", "one"), "mine": Load("//lib:a.bzl", "two")}


BUILD = """
HEADERS = ["listed.h"]
ALL = HEADERS + ["//other:far.h"]
rule(
    name = "top",
    srcs = ALL + glob(["deep/**/*.cc"]) + select({":condition": ["chosen.cc"]}),
    deps = [":cycle", ":made.h", ":part_b", ":proto_cc", "@xla//xla:util", "//third_party"],
    visibility = [":friends"],
)
rule(name = "cycle", deps = [":top"])
genrule(name = "maker", srcs = ["made.td"], outs = ["made.h"])
[rule(name = "part_%s" % each, srcs = ["part_{}.cc".format(each)]) for each in ("a", "b")]
macro(name = "proto", srcs = ["wire.proto"])
rule(name = "condition", srcs = ["condition.cc"])
rule(name = "friends", srcs = ["friends.cc"])
rule(name = "unused", srcs = ["unused.cc"])
"""


def test_a_target_reaches_all_that_may_go_into_it(tmp_path):
    graph = BuildGraph(write_files(tmp_path, {"lib/BUILD": BUILD}))
    reach = graph.reach(["//lib:top"], lambda label: not label.startswith("//third_party"))
    inside = "listed.h deep/a.cc deep/er/a.cc chosen.cc made.td part_b.cc wire.proto"
    outside = "deep/a.h condition.cc friends.cc unused.cc"
    found = [name for name in f"{inside} {outside}".split() if reach.has_file(f"lib/{name}")]
    assert found == inside.split()
    assert reach.has_file("other/far.h")
    assert reach.beyond == {"@xla//xla:util", "//third_party:third_party"}


def test_build_bazel_wins_over_build(tmp_path):
    write_files(tmp_path, {"lib/BUILD": 'a(name = "old")', "lib/BUILD.bazel": 'a(name = "new")'})
    assert list(BuildGraph(tmp_path).package("lib").targets) == ["//lib:new"]
