"""A local XLA, against the commit that the JAX checkout pins."""

from collections.abc import Iterator

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, warning
from jaxlib_builder.system.git import revision_of

_REPOSITORY_FILES = ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel", "REPO.bazel")


def local_xla_is_the_pinned_one(request: Request) -> Iterator[Problem]:
    if not (folder := request.plan.local_xla):
        return
    source = "--local_xla_path" if request.settings.local_xla_path else "The XLA override"
    advice = "Name the top folder of a clone of openxla/xla."
    if not folder.is_dir():
        yield Problem(f"{source} names {folder}, which is not a folder.", advice)
        return
    pinned, revision = request.plan.xla_revision, revision_of(folder)
    if not any((folder / name).is_file() for name in _REPOSITORY_FILES):
        yield Problem(
            f"{source} names {folder}, which has no WORKSPACE or MODULE.bazel file.",
            advice,
            is_warning=bool(revision),
        )
    if pinned and revision and not revision.startswith(pinned):
        yield warning(
            f"The local XLA in {folder} is at {revision}, and this checkout pins {pinned}.",
            f"If the build fails, run `git checkout {pinned[:12]}` there.",
        )
