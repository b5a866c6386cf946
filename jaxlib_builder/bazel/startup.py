"""What Bazel's startup options decide: the rc files that it reads, and where its outputs go."""

import getpass
import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxlib_builder.bazel.options import last_value
from jaxlib_builder.bazel.version import is_pinned_before

_PLACING = ("output_base", "output_user_root")


def named_rc_files(startup: Sequence[str]) -> list[str]:
    return [word.removeprefix("--bazelrc=") for word in startup if word.startswith("--bazelrc=")]


def rc_files_read(startup: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """In Bazel's order. A relative name starts from the workspace."""
    home = environment.get("HOME")
    usual = {
        "--nosystem_rc": "/etc/bazel.bazelrc",
        "--noworkspace_rc": ".bazelrc",
        "--nohome_rc": home and f"{home}/.bazelrc",
    }
    kept = [name for refusal, name in usual.items() if name and refusal not in startup]
    return [*kept, *named_rc_files(startup)]


def option_placing_outputs(startup: Sequence[str]) -> str | None:
    """The name of the option that says where they go, if there is one."""
    return next(
        (name for name in _PLACING if any(o.startswith(f"--{name}") for o in startup)), None
    )


def output_root(startup: Sequence[str], workspace: Path, environment: Mapping[str, str]) -> Path:
    """The folder that the options name, or else Bazel's own for this user."""
    if given := last_value(startup, "output_base") or last_value(startup, "output_user_root"):
        return workspace / os.path.expanduser(given)  # noqa: PTH111
    chosen = None if is_pinned_before(workspace, 7, 2) else environment.get("XDG_CACHE_HOME")
    caches = chosen or Path(environment.get("HOME", "/tmp"), ".cache")
    return Path(caches, "bazel", f"_bazel_{environment.get('USER') or _user_name()}")


def output_base(startup: Sequence[str], workspace: Path, environment: Mapping[str, str]) -> Path:
    """Asking Bazel would start its server."""
    root = output_root(startup, workspace, environment)
    if last_value(startup, "output_base"):
        return root
    return root / hashlib.md5(os.fsencode(workspace), usedforsecurity=False).hexdigest()


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have none.
        return str(os.getuid())
