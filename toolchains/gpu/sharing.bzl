"""Lets a ROCm extension link the objects that the CPU and CUDA extensions do.

Its dependencies are analysed twice: in the ROCm branch and outside it. A library that would be
compiled alike in both is taken from outside, and Bazel never runs the branch's copy of its actions.
"""

load("//toolchains:components.bzl", "LIBRARY_EDGES")

visibility("//toolchains/...")

_RecipesInfo = provider(
    doc = "How the libraries at and below a target are compiled, where no vendor is involved.",
    fields = {"recipes": "depset of structs, equal across configurations if the objects would be"},
)

def _recipe(target, ctx):
    """Returns how a library is compiled, or None if it has no source or sees ROCm's runtime."""
    compiles = [action for action in target.actions if action.mnemonic == "CppCompile"]
    if not compiles or ctx.rule.kind != "cc_library":
        return None
    seen = cc_common.merge_compilation_contexts(compilation_contexts = [
        each[CcInfo].compilation_context
        for each in [target] + ctx.rule.attr.implementation_deps
    ])
    if "JAXLIB_BUILDER_ROCM" in seen.defines.to_list():
        return None
    return struct(
        owner = target.label,
        commands = "\n".join([
            argument.replace(ctx.bin_dir.path, "")
            for action in compiles
            for argument in action.argv
        ]),
        # A generated file has another path in each configuration, so it is never taken as equal.
        files = "\n".join([file.path for file in ctx.rule.files.srcs + seen.headers.to_list()]),
    )

def _compile_recipes_impl(target, ctx):
    below = [t for edge in LIBRARY_EDGES for t in getattr(ctx.rule.attr, edge, [])]
    recipe = _recipe(target, ctx)
    return _RecipesInfo(recipes = depset([recipe] if recipe else [], transitive = _recipes(below)))

compile_recipes = aspect(implementation = _compile_recipes_impl, attr_aspects = LIBRARY_EDGES)

def _recipes(targets):
    return [target[_RecipesInfo].recipes for target in targets if _RecipesInfo in target]

def compiled_alike(these, those):
    """Returns the labels, as a dict's keys, of libraries that two configurations compile alike."""
    known = {recipe: None for recipe in depset(transitive = _recipes(these)).to_list()}
    return {r.owner: None for r in depset(transitive = _recipes(those)).to_list() if r in known}
