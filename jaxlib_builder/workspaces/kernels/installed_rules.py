"""Lends this tool's rules and configs to a kernel workspace that does not bring its own."""

import re
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.plan import Plan
from jaxlib_builder.settings.host import Host
from jaxlib_builder.store.rules import Rules

_NAMES_THE_REPOSITORY = re.compile(
    rb"""^[^#\n]*(name\s*=\s*["']jaxlib_builder["']|override_repository[=\s"']+jaxlib_builder=)""",
    re.MULTILINE,
)
# By name, or through a macro from a file that is neither ours nor Bazel's.
_MAY_BRING_RULES_PYTHON = re.compile(
    rb"""^[^#\n]*rules_python|^load\(\s*["'](?!@bazel_tools//|@jaxlib_builder//|//toolchains:defs)""",
    re.MULTILINE,
)


def has_own_rules(workspace: Path) -> bool:
    """Says whether the workspace is a clone of this tool, or says where `@jaxlib_builder` is."""
    return _mentions(workspace, _NAMES_THE_REPOSITORY)


def _mentions(workspace: Path, pattern: re.Pattern[bytes]) -> bool:
    files = (workspace / name for name in ("WORKSPACE", "WORKSPACE.bazel", ".bazelrc"))
    return any(file.is_file() and pattern.search(file.read_bytes()) for file in files)


def with_installed_rules(plan: Plan, host: Host) -> Plan:
    if has_own_rules(plan.workspace):
        return _with_python_stand_in(plan, plan.workspace)
    return with_lent_rules(plan, host)


def with_lent_rules(plan: Plan, host: Host) -> Plan:
    rules = Rules.of_this_tool(host.cache_dir)
    override = f"--override_repository=jaxlib_builder={rules.folder}"
    options = replace(
        plan.options,
        imports=(str(rules.rc_file), *plan.options.imports),
        repositories=(override, *plan.options.repositories),
    )
    return _with_python_stand_in(replace(plan, options=options, rules=rules), rules.folder)


def _with_python_stand_in(plan: Plan, rules_folder: Path) -> Plan:
    """Adds the rules_python that `bazel query` needs, unless the workspace may have its own."""
    stand_in = rules_folder / "toolchains" / "stand_ins" / "rules_python"
    may_have_its_own = plan.overlay or _mentions(plan.workspace, _MAY_BRING_RULES_PYTHON)
    if may_have_its_own or not (plan.rules or stand_in.is_dir()):
        return plan
    repositories = (*plan.options.repositories, f"--override_repository=rules_python={stand_in}")
    return replace(plan, options=replace(plan.options, repositories=repositories))
