"""Decides what becomes of a library's debug symbols: they are dropped, kept in it, or split off."""

load("//toolchains:flags.bzl", "is_on")

visibility("//toolchains/...")

SYMBOL_ATTRS = {"_never_strip": attr.label(default = "//toolchains/symbols:never_strip")}

# jaxlib-builder turns this feature on for --debug_symbols.
_SEPARATE = "separate_debug_symbols"

def _keeps_symbols(ctx):
    return is_on(ctx.attr._never_strip) or ctx.var["COMPILATION_MODE"] == "dbg" or "asan" in ctx.features

def symbol_link_flags(ctx):
    """Returns the linker's options. The build id is a hash of its output, so it is reproducible."""
    needs_symbols = _keeps_symbols(ctx) or _SEPARATE in ctx.features
    return ["-Wl,--build-id=sha1"] + ([] if needs_symbols else ["-Wl,--strip-all"])

def _objcopy(ctx, cc_toolchain, library, name, flags, mnemonic):
    output = ctx.actions.declare_file("%s.split/%s" % (ctx.label.name, name))
    ctx.actions.run(
        executable = cc_toolchain.objcopy_executable,
        arguments = flags + [library.path, output.path],
        inputs = depset([library], transitive = [cc_toolchain.all_files]),
        outputs = [output],
        mnemonic = mnemonic,
        progress_message = "Writing %{output}",
    )
    return output

def split_symbols(ctx, cc_toolchain, library):
    """Copies a library's debug symbols to a file of their own, if that was asked for.

    Args:
      ctx: The context of a rule that has SYMBOL_ATTRS.
      cc_toolchain: The C++ toolchain.
      library: The File that was linked with `symbol_link_flags`.

    Returns:
      The library to ship, and a list that holds the file of symbols or is empty.
    """
    if _SEPARATE not in ctx.features:
        return library, []
    flags = ["--only-keep-debug", "--compress-debug-sections=zlib"]
    symbols = _objcopy(ctx, cc_toolchain, library, library.basename + ".debug", flags, "CopySymbols")
    if not _keeps_symbols(ctx):
        library = _objcopy(ctx, cc_toolchain, library, library.basename, ["--strip-all-gnu"], "StripSymbols")
    return library, [symbols]

def asks_for_lines(flags):
    """Says whether a host compiler's options ask for debug information, by the last that says."""
    levels = [flag for flag in flags if flag in ("-g", "-g0", "-g1", "-g2", "-g3", "-ggdb")]
    return bool(levels) and levels[-1] != "-g0"
