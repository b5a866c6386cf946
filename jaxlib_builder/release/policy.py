"""What a release must pass: rules for its sources, options and tag, and checks of its wheels."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import InvalidVersion, Version

from jaxlib_builder.bazel.sanitizers import options_in_effect, sanitizer_options
from jaxlib_builder.errors import Problem, RefusedError
from jaxlib_builder.events import Emit, Notice
from jaxlib_builder.plan import Plan
from jaxlib_builder.project.listing import some_of
from jaxlib_builder.release.manifest import Identity
from jaxlib_builder.release.matrix import Cell
from jaxlib_builder.release.source_tree import SourceTree
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.stamp import Stamp
from jaxlib_builder.store.choose import lock_to_run_python
from jaxlib_builder.targets.cpu import RELEASE_FEATURES, asking_for_native
from jaxlib_builder.targets.platform import LINUX_X86_64

_START_OF_VERSION = re.compile(r"(?:^|(?<=[-_/@]))(?=v?\d)", re.IGNORECASE)


def enforce(stamp: Stamp, trees: Sequence[SourceTree], plans: Sequence[Plan], emit: Emit) -> None:
    """Refuses sanitizers, uncommitted changes and native CPU features.

    For a build whose type is not `release`, the last two are only warnings.
    """
    problems = [problem for tree in trees for problem in _uncommitted_changes(tree)]
    options = [
        options_in_effect(plan.bazel_workspace, plan.launcher, plan.options.shared, os.environ)
        for plan in plans
    ]
    if found := [option for each in options for option in sanitizer_options(each)]:
        raise RefusedError(
            f"A wheel with a sanitizer ({found[0]}) is never released, whatever its type.",
            "Take that option out of the flags, variables, settings and rc files. "
            "`jaxlib-builder test --config=asan` builds such a wheel and runs it.",
        )
    # Without such an option, the rules refuse `native` in a BUILD file too.
    if native := asking_for_native(chain.from_iterable(options)):
        message = f"With native CPU features ({native[0]}), the wheels may crash on other machines."
        advice = "Use --target_cpu_features=release, and take `native` out of options and rc files."
        problems.append(Problem(message, advice))
    if problems and stamp.type == "release":
        steps = [*dict.fromkeys(problem.advice for problem in problems)]
        raise RefusedError(
            "\n".join(problem.message for problem in problems),
            " ".join([*steps, "For a trial, pass --wheel_type=nightly."]),
        )
    for problem in problems:
        emit(Notice(problem.message, is_warning=True))


def _uncommitted_changes(tree: SourceTree) -> Iterator[Problem]:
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


def refuse_missing_pythons(cells: Iterable[Cell], host: Host) -> None:
    """Refuses a cell whose smoke test would need a Python that has no lock."""
    from jaxlib_builder.pipeline.emulation import emulation_locks
    from jaxlib_builder.verify.emulator import EMULATED

    for cell in cells:
        try:
            if cell.cpu == host.machine:
                lock_to_run_python(cell.python, host)
            elif cell.cpu == EMULATED.machine and host.platform == LINUX_X86_64:
                emulation_locks(cell.python)
        except RefusedError as error:
            raise RefusedError(
                f"{cell.name} could not be smoke-tested. {error.problem.message}",
                f"{error.problem.advice} Or pass --no_smoke.",
            ) from error


def refuse_other_tag(identity: Identity, environment: Mapping[str, str]) -> None:
    """Refuses a version that differs from the CI job's tag: 1.2.0, v1.2.0 or splines-v1.2.0."""
    tag, commit = _tag_of_the_job(environment)
    # A job may also release another repository, which its own tag says nothing of.
    if not tag or identity.wheel_type != "release" or commit not in (None, identity.commit):
        return
    version = Version(identity.version)
    for start in _START_OF_VERSION.finditer(tag):
        with suppress(InvalidVersion):
            if Version(tag[start.start() :]) in (version, Version(version.public)):
                return
    raise RefusedError(
        f"This job runs for the tag {tag}, and the release would have the version {version}.",
        f"Correct the version and tag that commit, or name the tag v{version}.",
    )


def _tag_of_the_job(environment: Mapping[str, str]) -> tuple[str | None, str | None]:
    """Returns the tag and its commit, as GitHub Actions or GitLab CI give them."""
    if environment.get("GITHUB_REF_TYPE") == "tag":
        return environment.get("GITHUB_REF_NAME"), environment.get("GITHUB_SHA")
    return environment.get("CI_COMMIT_TAG"), environment.get("CI_COMMIT_SHA")


class Checker:
    """Verifies sets of wheels and, with `smokes`, installs and imports them."""

    def __init__(self, host: Host, emit: Emit, *, smokes: bool, offline: bool = False) -> None:
        if smokes and offline:
            text = "--offline skips the smoke test, which downloads the wheels' dependencies."
            emit(Notice(text, is_warning=True))
        self.host, self.emit, self.smokes = host, emit, smokes and not offline

    def smokes_files(self, names: Iterable[str]) -> bool:
        """Says whether a cell with files of these names gets a smoke test on this machine."""
        return self.smokes and not self._obstacle(names)

    def _obstacle(self, names: Iterable[str]) -> Problem | None:
        from jaxlib_builder.verify.emulator import obstacle_to_running

        tags = (parse_wheel_filename(name)[3] for name in names if name.endswith(".whl"))
        found = (
            obstacle_to_running(sorted({t.platform for t in each}), self.host) for each in tags
        )
        return next(filter(None, found), None)

    def check(self, wheels: Sequence[Path], python: str) -> dict[Path, list[str]]:
        """Raises if the set fails on that Python, and returns each wheel's outside libraries."""
        from jaxlib_builder.pipeline.emulation import find_python_for
        from jaxlib_builder.store.store import Store
        from jaxlib_builder.verify import Expectations, verify_wheels
        from jaxlib_builder.verify.smoke import smoke_test

        report = verify_wheels(dict.fromkeys(wheels, Expectations()))
        if report.ok and self.smokes:
            if obstacle := self._obstacle(path.name for path in wheels):
                text = f"A cell was not smoke-tested, because {obstacle.message}. {obstacle.advice}"
                self.emit(Notice(text, is_warning=True))
            else:
                find = partial(find_python_for, python, store=Store(self.host), emit=self.emit)
                report = smoke_test(
                    report, lambda _, emulated: find(emulated), self.host, self.emit
                )
        report.raise_if_failed()
        for warning in report.warnings:
            if warning.check == "smoke":  # The build has shown the others.
                self.emit(Notice(f"{warning.wheel.name}: {warning}", is_warning=True))
        for path, facts in report.wheels.items():
            needed = (facts.build_record or {}).get("cpu_features", ())
            if more := ", ".join(sorted(set(needed) - RELEASE_FEATURES)):
                text = f"{path.name} needs more of a CPU than jaxlib does: {more}."
                self.emit(Notice(text, is_warning=True))
        return {
            path: sorted(
                {name for binary in facts.binaries.values() for name in binary.elf.needed}
                - facts.bundled_libraries
            )
            for path, facts in report.wheels.items()
        }
