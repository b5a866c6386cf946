"""What `test` prints at its end, for people and as JSON."""

from collections import Counter
from collections.abc import Iterator, Mapping

from jaxlib_builder.cli.render import build
from jaxlib_builder.cli.render.output import Output
from jaxlib_builder.pipeline.testing import Results
from jaxlib_builder.pipeline.testing.pytest_run import PytestRun


def show(output: Output, results: Results) -> int:
    """Prints the results of the tests, and returns the exit status."""
    failure = results.failure
    if not output.as_json:
        output.results.print()
        for line in _lines(results):
            output.results.print(line)
    if failure:
        output.fail(failure, _as_json(results))
    elif output.as_json:
        output.print_json(_as_json(results))
    return failure.exit_status if failure else 0


def _as_json(results: Results) -> dict[str, object]:
    return {
        "ok": results.failure is None,
        **build.as_json(results.plans, results.outcome),
        "cc_tests": results.cc_tests,
        "pytest": list(map(_run_as_json, results.runs)),
    }


def _run_as_json(run: PytestRun) -> dict[str, object]:
    environment = run.environment
    return {
        "python": environment.python_version,
        "jax": environment.jax,
        "jaxlib": environment.jaxlib,
        "emulated_cpu": environment.emulated_cpu,
        "notes": environment.notes,
        "environment": str(environment.venv.folder),
        "exit_status": run.status,
        "counts": run.counts,
        "sanitizer_reports": run.sanitizer_reports,
    }


def _lines(results: Results) -> Iterator[str]:
    if results.cc_tests:
        yield f"cc_tests: {_format_counts(Counter(results.cc_tests.values()))}"
    for run in results.runs:
        ending = _format_counts(run.counts) or ("no tests" if run.found_nothing else run.ending)
        yield f"pytest on {run.environment}: {ending}"
        yield from (f"  {note}" for note in run.environment.notes)


def _format_counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count} {word.replace('_', ' ')}" for word, count in counts.items())
