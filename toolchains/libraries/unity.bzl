"""Joins C++ sources into one, so that the headers they share are parsed only once."""

visibility("//toolchains/...")

def _unity_source_impl(ctx):
    source = ctx.actions.declare_file(ctx.label.name + ".cc")
    paths = [file.path.removeprefix(ctx.label.workspace_root + "/") for file in ctx.files.srcs]
    ctx.actions.write(source, "".join(['#include "%s"\n' % path for path in paths]))
    return DefaultInfo(files = depset([source]))

unity_source = rule(
    doc = "A source that includes `srcs`. The library that compiles it lists those in `textual_hdrs`.",
    implementation = _unity_source_impl,
    attrs = {"srcs": attr.label_list(allow_files = True)},
)
