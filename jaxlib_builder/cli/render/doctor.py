"""What `doctor` prints for people, drawn from what it prints as JSON."""

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.text import Text

from jaxlib_builder.cli.render.toolchains import print_toolchains
from jaxlib_builder.cli.render.words import counted

_PARTS = ("workspace", "host", "bazel", "clang", "cuda", "rocm", "xla")
_STYLES = {"ok": "green", "warning": "bold yellow", "error": "bold red"}


def print_diagnosis(console: Console, report: Mapping[str, Any], *, verbose: bool) -> None:
    console.print("Build", style="bold")
    for part in filter(report.__contains__, _PARTS):
        facts = (f"{_words(k)} {_shown(value)}" for k, value in report[part].items() if value)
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
        console.print(Text.assemble("  ", status, _words(check["check"])))
        for problem in check["problems"]:
            for line in (*problem["message"].splitlines(), problem["advice"]):
                console.print(f"{'':12}{line}")


def _words(name: str) -> str:
    return name.replace("_", " ")


def _shown(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
