"""What must hold of every Starlark file of the rules."""

import re

from jaxlib_builder.targets.platform import KERNEL_PLATFORMS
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


def test_one_file_names_the_platforms_as_the_tool_does():
    assert files_matching(r"x86|aarch64|linux-64|\bk8\b") == {"platform.bzl"}
    rows = re.findall(r"_linux\((\".*)\),", TEXTS["platform.bzl"])
    assert [re.findall(r'"(.*?)"', row) for row in rows] == [
        [each.machine, each.bazel_cpu, each.conda_subdir, f"targets/{each.cuda_target}"]
        for each in KERNEL_PLATFORMS
    ]
