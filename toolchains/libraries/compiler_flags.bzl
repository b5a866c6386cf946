"""Gives a compiler flag to all that depends on a target, which `copts` cannot do."""

visibility("//toolchains/...")

def _compiler_flags_impl(ctx):
    # Dependents inherit `-isystem FOLDER`, and clang reads `@FILE` anywhere on its command line.
    file = ctx.actions.declare_file(ctx.label.name + ".flags")
    ctx.actions.write(file, "\n".join([file.path + ".empty"] + ctx.attr.flags) + "\n")
    return CcInfo(compilation_context = cc_common.create_compilation_context(
        headers = depset([file]),
        system_includes = depset(["@" + file.path]),
    ))

compiler_flags = rule(implementation = _compiler_flags_impl, attrs = {"flags": attr.string_list()})
