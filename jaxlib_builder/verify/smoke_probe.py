"""`smoke_probe.py SECONDS MODULE...` runs a computation and imports modules, without this tool.

It prints each task's name with null when it starts, then with its error, or "" if there is none.
A task that takes longer than SECONDS ends the process.
"""

import functools
import importlib
import json
import signal
import sys
import traceback
from collections.abc import Callable

MARK = "smoke-probe: "
COMPUTATION = "a jitted computation"


def compute() -> None:
    jax = importlib.import_module("jax")
    total = float(jax.jit(lambda x: (x * x).sum())(jax.numpy.arange(4.0)))
    if total != 14:
        raise ArithmeticError(f"0 + 1 + 4 + 9 came to {total}")


def attempt(name: str, task: Callable[[], object], seconds: int) -> None:
    _print_outcome(name, None)
    signal.alarm(seconds)  # Its default action ends even a hang in native code.
    try:
        task()
    except Exception as error:
        traceback.print_exc()
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        _print_outcome(name, f"{type(error).__name__}: {error}{cause}")
    else:
        _print_outcome(name, "")


def _print_outcome(name: str, outcome: str | None) -> None:
    sys.stdout.write(f"{MARK}{json.dumps([name, outcome])}\n")
    sys.stdout.flush()


if __name__ == "__main__":
    seconds = int(sys.argv[1])
    # This comes before the modules are imported, as in a user's program.
    attempt(COMPUTATION, compute, seconds)
    for module in sys.argv[2:]:
        attempt(module, functools.partial(importlib.import_module, module), seconds)
