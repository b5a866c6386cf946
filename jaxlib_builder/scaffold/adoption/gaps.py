"""Finds what the drafted BUILD file lacks, for the list of what is left to do."""

import posixpath
import re
from collections.abc import Collection, Iterator

from jaxlib_builder.errors import Problem
from jaxlib_builder.project.listing import some_of
from jaxlib_builder.scaffold.adoption.includes import Code, Needs
from jaxlib_builder.scaffold.adoption.layout import Layout, folder_above
from jaxlib_builder.scaffold.adoption.source import SOURCES
from jaxlib_builder.scaffold.adoption.starlark import fits_a_label

_LIBRARIES = "[tool.jaxlib-builder.libraries]"

_OPTIONS = re.compile(
    r"\b(?:(?:add|target)_(?:compile_|link_)?(?:definitions|options)|CMAKE_(?:C|CXX|CUDA)_FLAGS"
    r"|CUDA_SEPARABLE_COMPILATION|configure_file|add_custom_command"
    r"|define_macros|extra_compile_args|cpp_args|add_project_arguments)\b"
)
_OTHER_LANGUAGES = (".f", ".f90", ".hip", ".pyx", ".rs", ".s")


def gaps_in(code: Code, sources: Collection[str], needs: Needs) -> Iterator[Problem]:
    layout = code.layout
    if needs.packages:
        yield Problem(
            f"The draft takes {some_of(sorted(needs.packages))} from conda-forge.",
            f"Check the versions in {_LIBRARIES}, and commit the lock that the first build writes.",
        )
    if needs.unknown:
        advice = f"Name each one's conda-forge package in {_LIBRARIES} and in deps, or generate it."
        if empty := sorted(layout.missing_submodules):
            advice += (
                f" If it is in {some_of(empty)}, run `git submodule update"
                " --init`, delete BUILD.bazel and run init again."
            )
        yield Problem(f"Nothing supplies {_with_includers(needs.unknown)}.", advice)
    if needs.optional:
        yield Problem(
            f"The draft supplies nothing behind an #if: {_with_includers(needs.optional)}.",
            "Add defines and deps for the features that you want.",
        )
    if files := [f for f in sorted(sources) if not f.endswith(".cu") and code[f].has_kernels]:
        yield Problem(
            f"There are CUDA kernels in {some_of(files)}, which the draft compiles for the host.",
            "Move each from srcs to device_srcs.",
        )
    inner = (f for f in layout.files if f.endswith(("/BUILD", "/BUILD.bazel")))
    used = (*sources, *needs.headers)
    if files := [
        f for f in inner if any(folder_above(each, [posixpath.dirname(f)]) for each in used)
    ]:
        yield Problem(
            f"The files beside {some_of(files)} are out of the top BUILD file's reach.",
            "Depend on the targets there, or delete those BUILD files.",
        )
    if files := [ascii(f) for f in layout.files if f.endswith(SOURCES) and not fits_a_label(f)]:
        yield Problem(
            f"Bazel cannot compile {some_of(sorted(files))}.",
            "Give plainer names to those that a module needs.",
        )


def _with_includers(includers: dict[str, str]) -> str:
    return some_of(sorted(f"{header} (in {file})" for header, file in includers.items()))


def untranslated_parts(layout: Layout) -> Iterator[Problem]:
    """Yields the old build's options and languages that the draft leaves out."""
    for file, text in layout.build_scripts().items():
        if found := sorted(set(_OPTIONS.findall(text))):
            yield Problem(
                f"{file} uses {some_of(found)}, which the draft does not follow.",
                "Carry over what matters as defines, copts, linkopts or a genrule.",
            )
    if files := [file for file in layout.own_files() if file.lower().endswith(_OTHER_LANGUAGES)]:
        message = f"The draft has C, C++ and CUDA, and leaves out {some_of(files)}."
        yield Problem(message, "Add C or C++ that is generated from them to srcs.")
