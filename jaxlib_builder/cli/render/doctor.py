"""What `doctor` prints. The text for people is drawn from the JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rich.console import Console
from rich.text import Text

from jaxlib_builder.bazel.startup import read_bazel_pin
from jaxlib_builder.cli.render.output import Output, counted, workspace_json
from jaxlib_builder.cli.render.toolchains import describe, print_toolchains
from jaxlib_builder.errors import Problem
from jaxlib_builder.plan import Plan, toolchains_of
from jaxlib_builder.settings.host import Host
from jaxlib_builder.settings.model import Settings
from jaxlib_builder.settings.shown import shown_settings
from jaxlib_builder.store.store import Store
from jaxlib_builder.system.git import revision_of
from jaxlib_builder.system.limits import Limits

_PARTS = ("workspace", "host", "bazel", "clang", "cuda", "rocm", "xla")
_STYLES = {"ok": "green", "warning": "bold yellow", "error": "bold red"}


@dataclass
class Diagnosis:
    settings: Settings = field(default_factory=Settings)
    plans: tuple[Plan, ...] = ()
    checks: dict[str, list[Problem]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def errors(self) -> list[str]:
        return [p.message for found in self.checks.values() for p in found if not p.is_warning]


def show(output: Output, diagnosis: Diagnosis, host: Host) -> None:
    report = _as_json(diagnosis, host)
    if output.as_json:
        output.print_json(report)
    else:
        _print_report(output.results, report, verbose=output.verbose)


def _as_json(diagnosis: Diagnosis, host: Host) -> dict[str, Any]:
    settings, limits, errors = diagnosis.settings, Limits.current(), diagnosis.errors
    return {
        "ok": not errors,
        **({"error": "\n".join(errors)} if errors else {}),
        **(_choices_of(diagnosis.plans[0]) if diagnosis.plans else {}),
        "host": {
            "system": host.system,
            "machine": host.machine,
            "glibc": host.glibc_version,
            "cache_dir": str(host.cache_dir),
            "cpu_limit": limits.cpus,
            "memory_limit": limits.memory,
        },
        "toolchains": describe(Store(host), toolchains_of(diagnosis.plans)),
        "settings": {
            name: {"value": value, "source": settings.source_of(name)}
            for name, value in shown_settings(settings).items()
        },
        "notes": diagnosis.notes,
        "checks": [_check_as_json(name, found) for name, found in diagnosis.checks.items()],
    }


def _choices_of(plan: Plan) -> dict[str, Any]:
    """Describes the Bazel, compilers and XLA that the plan uses."""
    choices: dict[str, Any] = {
        **workspace_json(plan.kind.name, plan.workspace),
        "bazel": {"path": plan.launcher[0], "pinned": read_bazel_pin(plan.bazel_workspace)},
    }
    if clang := plan.clang:
        choices["clang"] = {"major": clang.major, "path": clang.path}
    if cuda := plan.cuda:
        choices["cuda"] = {
            "version": cuda.version,
            "capabilities": [str(each) for each in cuda.capabilities],
            "compiler": cuda.device_compiler,
            "path": cuda.local_toolkit,
        }
    if rocm := plan.rocm:
        choices["rocm"] = {"version": rocm.version, "targets": [*rocm.targets], "path": rocm.path}
    if xla := plan.xla:
        revision = xla.path and revision_of(xla.path)
        choices["xla"] = {"pinned": xla.pinned, "path": xla.path, "revision": revision}
    return choices


def _check_as_json(name: str, found: list[Problem]) -> dict[str, Any]:
    severities = ["warning" if problem.is_warning else "error" for problem in found]
    problems = [
        {"severity": severity, "message": problem.message, "advice": problem.advice}
        for severity, problem in zip(severities, found, strict=True)
    ]
    status = next((each for each in ("error", "warning") if each in severities), "ok")
    return {"check": name, "status": status, "problems": problems}


def _print_report(console: Console, report: Mapping[str, Any], *, verbose: bool) -> None:
    console.print("Build", style="bold")
    for part in filter(report.__contains__, _PARTS):
        facts = (
            f"{k.replace('_', ' ')} {_shown(value)}" for k, value in report[part].items() if value
        )
        console.print(f"  {part:9}  {'; '.join(facts) or 'unknown'}")
    for note in report["notes"]:
        console.print(f"  {note}")

    if report["toolchains"]:
        console.print("\nToolchains", style="bold")
        print_toolchains(console, report["toolchains"])

    console.print("\nSettings", style="bold")
    given = {name: each for name, each in report["settings"].items() if each["source"] != "default"}
    for name, setting in given.items():
        line = f"  {name} = {_shown(setting['value'])}  "
        console.print(Text.assemble(line, (f"({setting['source']})", "dim")))
    console.print(f"  {'The others have' if given else 'All have'} their defaults.", style="dim")

    console.print("\nChecks", style="bold")
    checks = [check for check in report["checks"] if verbose or check["problems"]]
    if passed := len(report["checks"]) - len(checks):
        line = f"{counted(passed, 'check')} found nothing; --verbose lists them"
        console.print(Text.assemble("  ", (f"{'ok':8}", _STYLES["ok"]), line))
    # What needs attention comes last, where it stays on the screen.
    for check in sorted(checks, key=lambda check: list(_STYLES).index(check["status"])):
        status = (f"{check['status']:8}", _STYLES[check["status"]])
        console.print(Text.assemble("  ", status, check["check"].replace("_", " ")))
        for problem in check["problems"]:
            for line in (*problem["message"].splitlines(), problem["advice"]):
                console.print(f"{'':12}{line}")


def _shown(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
