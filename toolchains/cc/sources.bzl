"""Finds the workspace's own source files that a binary is built from."""

load("//toolchains:components.bzl", "LIBRARY_EDGES")
load(":compiler.bzl", "refuse_unkeyed_native")

visibility("//toolchains/...")

SourcesInfo = provider(
    doc = "The sources and headers that a target and those below it declare.",
    fields = {"files": "depset of Files of the main repository, none of them generated"},
)

_FILE_ATTRIBUTES = ["src", "srcs", "hdrs", "textual_hdrs"]

# A gpu_library holds the target of its device code in `srcs`.
_EDGES = LIBRARY_EDGES + ["srcs"]

def sources_of(targets, more = []):
    below = [target[SourcesInfo].files for target in targets if SourcesInfo in target]
    return SourcesInfo(files = depset(more, transitive = below))

def _compiled_sources_impl(target, ctx):
    for action in target.actions:
        if action.mnemonic == "CppCompile":
            refuse_unkeyed_native(target.label, action.argv)
    files = [file for name in _FILE_ATTRIBUTES for file in getattr(ctx.rule.files, name, [])]
    edges = [getattr(ctx.rule.attr, name, None) for name in _EDGES]
    below = [each for edge in edges if type(edge) == "list" for each in edge if type(each) == "Target"]
    return sources_of(below, [file for file in files if file.is_source and not file.owner.workspace_name])

compiled_sources = aspect(implementation = _compiled_sources_impl, attr_aspects = _EDGES)
