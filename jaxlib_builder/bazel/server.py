"""Tunes Bazel's server for builds that take seconds."""

# A new server's optimising JIT takes a third of its CPU time, from the compilers, for code that
# has stopped running by the time it is ready. It now waits for code that is far hotter.
_JIT_THRESHOLDS = {
    "Invocation": 100_000,
    "MinInvocation": 20_000,
    "Compile": 200_000,
    "BackEdge": 400_000,
}

QUICK_START = tuple(
    f"--host_jvm_args=-XX:Tier4{name}Threshold={count}" for name, count in _JIT_THRESHOLDS.items()
)
