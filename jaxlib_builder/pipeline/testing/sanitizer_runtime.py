"""Lets an ordinary Python load modules that were built with --config=asan."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from jaxlib_builder.bazel.sanitizers import runtime_variables
from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.store import Store

_LIBRARY = "resources/lib/linux/libclang_rt.asan-x86_64.so"


@dataclass(frozen=True)
class SanitizerRuntime:
    """`library` serves both sanitizers, and `clang` is the locked toolchain."""

    library: Path
    clang: Path

    @classmethod
    def of(cls, plan: Plan, host: Host) -> Self | None:
        """None for a plan without sanitizers."""
        folders = {lock.name: Store(host).path_of(lock) for lock in plan.toolchains}
        runtime = folders.get("sanitizers")
        return cls(runtime / _LIBRARY, folders["clang"]) if runtime else None

    def variables(self, reports: Path) -> dict[str, str]:
        """Reports go to files in a folder, since pytest loses what it captured if Python dies."""
        ours = runtime_variables(self.clang)
        # On an abort, pytest shows which test was running. It would hide a crash from ASan, though.
        shared = f':log_path="{reports}/report":abort_on_error=1:handle_segv=2'
        return {
            **ours,
            "ASAN_OPTIONS": _before_the_users("ASAN_OPTIONS", ours["ASAN_OPTIONS"] + shared),
            "UBSAN_OPTIONS": _before_the_users("UBSAN_OPTIONS", ours["UBSAN_OPTIONS"] + shared),
            # By name, since LD_PRELOAD cannot hold a path with a space.
            "LD_PRELOAD": _before_the_users("LD_PRELOAD", self.library.name),
            "LD_LIBRARY_PATH": _before_the_users("LD_LIBRARY_PATH", str(self.library.parent)),
            # Python's own pools would hide an overflow of a small object.
            "PYTHONMALLOC": "malloc",
        }


def reports_in(folder: Path) -> list[str]:
    """The errors, without the dumps of shadow memory that follow them."""
    texts = (path.read_text(errors="replace") for path in sorted(folder.iterdir()))
    errors = (text for text in texts if "ERROR: " in text or "runtime error: " in text)
    return [text.partition("Shadow bytes around")[0].strip() for text in errors]


def _before_the_users(variable: str, value: str) -> str:
    return ":".join(filter(None, (value, os.environ.get(variable))))
