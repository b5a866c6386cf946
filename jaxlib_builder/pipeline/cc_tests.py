"""Finds and runs the Bazel tests of a kernel workspace."""

import posixpath
import shlex
from collections.abc import Sequence

from jaxlib_builder.events import Emit, step
from jaxlib_builder.pipeline.build import ConfiguredBazel
from jaxlib_builder.project import KernelProject
from jaxlib_builder.project.mentions import BUILD_FILES, REPOSITORY_FILES
from jaxlib_builder.verify.emulator import Emulator

# A test of device code is skipped, like its wheel, unless that vendor is configured.
SKIP_INCOMPATIBLE = "--skip_incompatible_explicit_targets"
NOT_RUN = "not_run"

_SOME_FAILED, _NONE_RAN = 3, 4


def own_packages(project: KernelProject) -> list[str]:
    """Returns the Bazel packages but those of vendored projects, whose rules Bazel cannot fetch."""

    def folders_with(names: Sequence[str]) -> set[str]:
        return {posixpath.dirname(f) for f in project.files if posixpath.basename(f) in names}

    bazelignore = project.root / ".bazelignore"
    ignored = bazelignore.read_text(errors="replace").splitlines() if bazelignore.is_file() else []
    others = {line.strip().rstrip("/") for line in (*ignored, *folders_with(REPOSITORY_FILES))}
    skipped = tuple(f"{folder}/" for folder in others if folder)
    return sorted(f for f in folders_with(BUILD_FILES) if not f"{f}/".startswith(skipped))


def find_cc_tests(bazel: ConfiguredBazel, project: KernelProject) -> list[str]:
    """Returns the labels of the tests that are not tagged `manual`."""
    patterns = " ".join(f'"//{package}:all"' for package in own_packages(project))
    manual = r'attr(tags, "[\[ ]manual[,\]]", $found)'
    return bazel.query(f"let found = tests(set({patterns})) in $found except {manual}")


def run_cc_tests(
    bazel: ConfiguredBazel, labels: Sequence[str], emit: Emit, emulator: Emulator | None = None
) -> dict[str, str]:
    """Returns each test's status: `passed`, `skipped`, `not_run`, or Bazel's word for a failure."""
    statuses = dict.fromkeys(labels, NOT_RUN)
    options = [SKIP_INCOMPATIBLE, "--test_output=errors", "--test_summary=none"]
    if emulator and labels:
        # qemu runs compiled programs only. Without binfmt_misc, a script could not start one.
        quoted = " ".join(f'"{label}"' for label in labels)
        labels = bazel.query(f"kind(cc_test, set({quoted}))")
        options.append(f"--run_under={shlex.join(emulator.command)}")
    if not labels:
        return statuses
    with step(f"Running the cc_tests{' under qemu' if emulator else ''}", emit):
        events = bazel.run("test", *options, *labels, accepted=(_SOME_FAILED, _NONE_RAN))
    return statuses | {label: events.tests.get(label, "skipped").lower() for label in labels}
