"""Keeps code that was compiled for one machine's CPU out of another machine's cache hits."""

# jaxlib_builder/targets/cpu.py defines it as a digest of the CPU.
_KEY = "-DJAXLIB_BUILDER_NATIVE_CPU="

def refuse_unkeyed_native(label, arguments):
    """Fails if a compiler's command says `native`, and not which CPU that is.

    Args:
      label: The target that is compiled.
      arguments: The words of the command.
    """
    command = " ".join(arguments)
    for flag in ("-march=native", "-mcpu=native"):
        if flag in command and _KEY not in command:
            fail("%s is compiled with %s, and a cache could answer with code for another machine's CPU. Name a CPU, as in -march=haswell, or pass --target_cpu_features=native, whose wheels cannot be released." % (label, flag))
