"""What must hold of every Starlark file of the rules."""

import re

from jaxlib_builder.targets.platform import LOCKED_PLATFORM
from support import CHECKOUT

RULES = CHECKOUT / "toolchains"
# Bazel itself loads the stand-ins.
TEXTS = {
    str(path.relative_to(RULES)): path.read_text()
    for pattern in ("*.bzl", "*.BUILD", "BUILD.bazel")
    for path in RULES.rglob(pattern)
    if "stand_ins" not in path.parts
}


def files_matching(pattern):
    return {name for name, text in TEXTS.items() if re.search(pattern, text, re.MULTILINE)}


def test_only_three_files_can_be_loaded_from_outside():
    private = files_matching(r'^visibility\(\[?\s*"//')
    public = {name for name in TEXTS if name.endswith(".bzl")} - private
    assert public == {"defs.bzl", "for_repositories.bzl", "jax/macros.bzl"}


def test_one_file_names_the_platform_and_it_is_the_locked_one():
    assert files_matching(r"x86|linux-64|\bk8\b") == {"platform.bzl"}
    table = dict(re.findall(r'(\w+) = "(.*)",', TEXTS["platform.bzl"]))
    for name in ("machine", "bazel_cpu", "conda_subdir"):
        assert table[name] == getattr(LOCKED_PLATFORM, name)
    assert table["cuda_folder"] == f"targets/{LOCKED_PLATFORM.cuda_target}"
