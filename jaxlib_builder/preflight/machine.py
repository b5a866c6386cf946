"""The machine: its toolchains, its memory, and the paths and files that Bazel must read."""

import locale
from collections.abc import Iterator
from pathlib import Path

from jaxlib_builder.bazel.failures import byte_order_mark_in
from jaxlib_builder.bazel.startup import is_pinned_before, read_bazel_pin
from jaxlib_builder.errors import Problem
from jaxlib_builder.preflight.check import Request, in_gib, warning
from jaxlib_builder.store.locks import host_platform, obstacle_to_locks
from jaxlib_builder.store.probes import is_bazelisk
from jaxlib_builder.store.store import FETCH_FIRST, Store
from jaxlib_builder.system.files import obstacle_to_writing
from jaxlib_builder.system.limits import Limits
from jaxlib_builder.targets.platform import LINUX_AARCH64, LINUX_X86_64

# The locale that Bazel 7 starts its server in. In any other, it garbles non-ASCII paths.
_BAZEL_LOCALE = "en_US.ISO-8859-1"
# ROCm and --prebuilt_xla take these for x86_64 on every machine.
_COMPILERS = ("clang", "hip-clang")


def toolchains_run_here(request: Request) -> Iterator[Problem]:
    if not request.toolchains:
        return
    host = request.host
    if obstacle := obstacle_to_locks(host):
        advice = "Build on such a machine, or in such a container."
        if host.platform == LINUX_AARCH64:
            advice = f"Build on {LINUX_X86_64}. For kernel wheels, add --target_cpu={host.machine}."
        yield Problem(obstacle, advice)
        return
    for lock in (each for each in request.toolchains if each.name in _COMPILERS):
        if lock.subdir != host_platform(host).conda_subdir:
            yield Problem(
                f"This build needs {lock.title} for {LINUX_X86_64}, which cannot run here.",
                f"Build on {LINUX_X86_64}.",
            )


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
    per_job = request.plan.kind.memory_per_job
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


def folders_are_writable(request: Request) -> Iterator[Problem]:
    settings = {
        "--output_path": request.plan.output_dir,
        "JAXLIB_BUILDER_CACHE_DIR": request.host.cache_dir,
    }
    for setting, folder in settings.items():
        if obstacle := obstacle_to_writing(folder):
            yield Problem(obstacle, f"Choose another folder with {setting}.")


def bazel_can_read_the_paths(request: Request) -> Iterator[Problem]:
    workspace = request.plan.workspace
    pinned = read_bazel_pin(workspace)
    if " " in str(workspace) and is_pinned_before(workspace, 7, 0):
        yield Problem(
            f"Bazel {pinned} cannot work in {workspace}, whose path has a space.",
            "Move the checkout to a path without one. A symbolic link is not enough.",
        )
    if request.host.system != "Linux":
        return
    for folder in (workspace, request.host.cache_dir):
        if not str(folder).isascii() and not _has_locale(_BAZEL_LOCALE):
            yield Problem(
                f"Bazel cannot use {folder}, whose path is not ASCII, without a Latin-1 locale.",
                "Use another folder, or install the locale: "
                f"sudo localedef -i en_US -f ISO-8859-1 {_BAZEL_LOCALE}",
            )


def files_have_no_byte_order_mark(request: Request) -> Iterator[Problem]:
    """Checks the rc files, where Bazel would silently skip a first line that has the mark."""
    root = request.plan.bazel_workspace
    yield from filter(None, (byte_order_mark_in(p, is_rc_file=True) for p in request.rc.paths))
    # Bazel itself never reads the pin.
    if is_bazelisk(Path(request.plan.launcher[0])) and (
        marked := byte_order_mark_in(root / ".bazelversion")
    ):
        message = f"{root / '.bazelversion'} has a byte order mark, which Bazelisk may misread."
        yield warning(message, marked.advice)


def _has_locale(name: str) -> bool:
    current = locale.setlocale(locale.LC_CTYPE)
    try:
        locale.setlocale(locale.LC_CTYPE, name)
    except locale.Error:
        return False
    locale.setlocale(locale.LC_CTYPE, current)
    return True
