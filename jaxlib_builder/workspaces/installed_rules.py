"""Lends this tool's rules and configs to a kernel workspace that does not bring its own."""

import re
from dataclasses import replace
from pathlib import Path

from jaxlib_builder.plan import Plan
from jaxlib_builder.provision.rules import Rules
from jaxlib_builder.settings.host import Host

_NAMES_THE_REPOSITORY = re.compile(
    rb"""^[^#\n]*(name\s*=\s*["']jaxlib_builder["']|override_repository[=\s"']+jaxlib_builder=)""",
    re.MULTILINE,
)


def has_own_rules(workspace: Path) -> bool:
    """True for a clone of this tool, and for a workspace that says where `@jaxlib_builder` is."""
    files = (workspace / "WORKSPACE", workspace / ".bazelrc")
    return any(file.is_file() and _NAMES_THE_REPOSITORY.search(file.read_bytes()) for file in files)


def with_installed_rules(plan: Plan, host: Host) -> Plan:
    if plan.workspace_kind != "kernels" or has_own_rules(plan.workspace):
        return plan
    rules = Rules.of_this_tool(host.cache_dir)
    override = f"--override_repository=jaxlib_builder={rules.folder}"
    options = replace(
        plan.options,
        imports=(str(rules.rc_file),),
        repositories=(override, *plan.options.repositories),
    )
    return replace(plan, options=options, rules=rules)
