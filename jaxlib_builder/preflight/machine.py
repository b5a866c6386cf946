"""The machine itself."""

from collections.abc import Iterator

from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, in_gib, warning
from jaxlib_builder.store.locks import obstacle_to_locks
from jaxlib_builder.store.store import FETCH_FIRST, Store
from jaxlib_builder.system.limits import MEMORY_PER_JOB, Limits


def toolchains_run_here(request: Request) -> Iterator[Problem]:
    if request.toolchains and (obstacle := obstacle_to_locks(request.host)):
        yield Problem(obstacle, "Build on such a machine, or in such a container.")


def toolchains_are_at_hand(request: Request) -> Iterator[Problem]:
    if request.settings.offline:
        store = Store(request.host)
        if missing := [lock.title for lock in request.toolchains if store.left_to_download(lock)]:
            yield Problem(
                f"--offline is set, and {store.toolchains_dir} lacks {', '.join(missing)}.",
                FETCH_FIRST,
            )


def memory_suffices(request: Request) -> Iterator[Problem]:
    memory, jobs = Limits.current().memory, request.settings.jobs
    if memory is None or request.settings.remote_executor or not request.compiles:
        return
    per_job = MEMORY_PER_JOB[request.plan.workspace_kind]
    limit = f"This process's control group allows {in_gib(memory)} of memory"
    if memory < 2 * per_job:
        yield warning(
            f"{limit}; Bazel and one compiler can need {in_gib(2 * per_job)}.",
            "Raise the limit of the container or job if one of them is killed.",
        )
    elif jobs and jobs * per_job > memory:
        yield warning(
            f"{limit}; --jobs={jobs} can need {in_gib(jobs * per_job)}.",
            "Leave --jobs out to have it derived from the limit.",
        )
