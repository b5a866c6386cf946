"""What a release must not be made from. A nightly or a commit's build is warned of most of it."""

import os
from collections.abc import Iterator, Sequence

from jaxlib_builder.bazel.sanitizers import options_in_effect, sanitizing
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.plan import Plan
from jaxlib_builder.project.listing import some_of
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.targets.cpu import asking_for_native


def enforce(stamp: Stamp, trees: Sequence[SourceTree], plans: Sequence[Plan], emit: Emit) -> None:
    for plan in plans:
        _refuse_sanitizers(plan)
    problems = [*(problem for tree in trees for problem in _dirt(tree)), *_native_code(plans)]
    if problems and stamp.type == "release":
        advice = [*dict.fromkeys(problem.advice for problem in problems)]
        raise RefusedError(
            "\n".join(problem.message for problem in problems),
            " ".join([*advice, "For a trial, pass --wheel_type=nightly."]),
        )
    for problem in problems:
        emit(Notice(problem.message, is_warning=True))


def _options_of(plan: Plan) -> list[str]:
    return options_in_effect(plan.workspace, plan.launcher, plan.options.shared, os.environ)


def _refuse_sanitizers(plan: Plan) -> None:
    if found := sanitizing(_options_of(plan)):
        raise RefusedError(
            f"A wheel with a sanitizer ({found[0]}) is never released, whatever its type.",
            "Take that option out of the flags, variables, settings and rc files. "
            "`jaxlib-builder test --config=asan` builds such a wheel and runs it.",
        )


def _dirt(tree: SourceTree) -> Iterator[Problem]:
    if tree.commit is None:
        yield Problem(
            f"git knows no commit of {tree.root}, so nothing records what is being built.",
            "Commit the sources, or see what `git status` says there.",
        )
    if tree.changed:
        yield Problem(
            f"The tree at {tree.root} is dirty, with uncommitted changes in "
            f"{some_of(tree.changed)}.",
            "Commit, stash or ignore the changes.",
        )


def _native_code(plans: Sequence[Plan]) -> Iterator[Problem]:
    """The rules refuse `native` in a BUILD file unless one of these options asks for it too."""
    if found := asking_for_native(option for plan in plans for option in _options_of(plan)):
        yield Problem(
            f"With native CPU features ({found[0]}), the wheels may crash on other machines.",
            "Use --target_cpu_features=release, and take `native` out of options and rc files.",
        )
