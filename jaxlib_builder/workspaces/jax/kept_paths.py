"""Keeps a checkout's PATH and LD_LIBRARY_PATH as they were at its first build.

JAX's rules put both into the cache key of each action, so a new value would compile all of XLA
again. Pinning them with --action_env would change the keys of what build.py has compiled. Bazel is
told instead, by an invocation policy, that its client was started with the kept values.
"""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from jaxlib_builder.bazel.rc_files import RcFiles
from jaxlib_builder.bazel.runner import LOG_FILE
from jaxlib_builder.bazel.startup import POLICY_OPTION, client_variables_option, rc_files_read
from jaxlib_builder.plan import Plan, state_dir_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.store.choose import on_path
from jaxlib_builder.store.probes import is_bazelisk
from jaxlib_builder.system.files import write_private

_FILE = "kept_paths.json"
_SCHEMA = 1
_VARIABLES = ("PATH", "LD_LIBRARY_PATH")
# How shells, env, Python, Bazel and repository rules say that a program or library is missing.
_MISSING = re.compile(
    r"(?<![\w./+-])([\w.+-]+)\W?: (?:command not found|not found|No such file|cannot open shared)"
    r"|(?:execvp\(|No such file or directory: |Cannot (?:find|run program) )['\"]?([\w.+-]+)"
)
_END_OF_LOG = 2**20


@dataclass(frozen=True)
class _Record:
    """The variables that were set, and the local clang that was chosen with them."""

    path: Path
    variables: Mapping[str, str]
    clang: str | None

    def ensure(self) -> None:
        document = {"schema": _SCHEMA, "variables": self.variables, "clang": self.clang}
        write_private(self.path, json.dumps(document, indent=2))


def plan_with_kept_paths(
    make_plan: Callable[[Settings, Host], Plan], workspace: Path, settings: Settings, host: Host
) -> Plan:
    """Plans with the kept variables, or with this shell's if none are kept or they cannot serve."""
    if host.system == "Windows":  # There JAX's .bazelrc gives actions a fixed PATH.
        return make_plan(settings, host)
    path, current = state_dir_of(workspace, host) / _FILE, _variables_in(host.environment)
    kept = _read(path)
    if kept is None or kept.variables == current or settings.refresh_path:
        return _keeping(current, make_plan(settings, host), path, host)

    others = {name: value for name, value in host.environment.items() if name not in _VARIABLES}
    earlier = replace(host, environment={**others, **kept.variables})
    plan = make_plan(settings, earlier)
    names = " and ".join(n for n in _VARIABLES if kept.variables.get(n) != current.get(n))
    if reason := _reason_to_renew(kept, plan, earlier, host):
        plan = _keeping(current, make_plan(settings, host), path, host)
        note = f"Taking this shell's {names}, since {reason}."
    else:
        plan = _keeping(kept.variables, plan, path, host)
        note = (
            f"Keeping the {names} of this checkout's earlier builds. "
            "--refresh_path takes this shell's, and compiles everything again."
        )
    return replace(plan, notes=(note, *plan.notes))


def _variables_in(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in _VARIABLES if name in environment}


def _read(path: Path) -> _Record | None:
    """Returns the record, or None if it is missing or damaged. The next build writes it again."""
    with suppress(OSError, KeyError, TypeError, ValueError):
        document = json.loads(path.read_bytes())
        variables = _variables_in(document["variables"])
        if document["schema"] == _SCHEMA and all(isinstance(v, str) for v in variables.values()):
            return _Record(path, variables, document["clang"])
    return None


def _local_clang(plan: Plan) -> str | None:
    return str(plan.clang.path) if plan.clang and plan.clang.path else None


def _reason_to_renew(kept: _Record, plan: Plan, earlier: Host, current: Host) -> str | None:
    """Says why the kept variables, with which `plan` was made, are of no more use."""
    if _local_clang(plan) != kept.clang:
        return "another clang compiles everything again anyway"
    needed = _missed_by_last_build(kept.path.with_name(LOG_FILE))
    if any(not problem.is_warning for problem in plan.problems):
        needed += ("bazel", "bazelisk", "clang")
    for name in needed:
        if _finds(name, current) and not _finds(name, earlier):
            return f"the build needs {name}, which the kept folders lack"
    return None


def _missed_by_last_build(log: Path) -> list[str]:
    """Returns the programs and libraries that Bazel's last run did not find, if it failed."""
    text = ""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _END_OF_LOG))
        text = file.read().decode(errors="replace")
    found = _MISSING.findall(text) if re.search(r"^ERROR: ", text, re.MULTILINE) else []
    return list(dict.fromkeys(map("".join, found)))


def _finds(name: str, host: Host) -> bool:
    folders = filter(None, host.environment.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    is_library = ".so" in name and any(os.access(Path(each, name), os.R_OK) for each in folders)
    return is_library or on_path(name, host) is not None


def _keeping(variables: Mapping[str, str], plan: Plan, path: Path, host: Host) -> Plan:
    """Makes the plan's Bazel see these variables, and records them once the plan is used."""
    # What the policy does not set goes into the environment, and so serves only our own commands.
    in_policy = {} if _has_own_policy(plan, host) else dict(variables)  # Bazel takes only one.
    if plan.locked_bazel:  # `variables_to_start` may have to change it, for the locked clang too.
        in_policy.pop("LD_LIBRARY_PATH", None)
    elif is_bazelisk(Path(plan.launcher[0])):  # It adds a folder, which build.py's actions get too.
        in_policy.pop("PATH", None)
    policy = [client_variables_option(in_policy)] if in_policy else []
    return replace(
        plan,
        options=replace(plan.options, startup=(*plan.options.startup, *policy)),
        bazel_variables={name: variables.get(name) for name in _VARIABLES if name not in in_policy},
        staged=(*plan.staged, _Record(path, variables, _local_clang(plan))),
    )


def _has_own_policy(plan: Plan, host: Host) -> bool:
    files = RcFiles(plan.workspace, *rc_files_read(plan.launcher, host.environment)).paths
    readable = (file for file in files if os.access(file, os.R_OK) and file.is_file())
    texts = (*plan.launcher, *(file.read_text(errors="replace") for file in readable))
    return any(POLICY_OPTION in text for text in texts)
