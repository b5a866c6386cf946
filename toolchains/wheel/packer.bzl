"""Runs a script in the packer: a locked Python that can import a part of jaxlib_builder."""

visibility("//toolchains/...")

PACKER_ATTRS = {
    "_library": attr.label(default = Label(":library")),
    "_packer": attr.label(default = "@hermetic_packer//:files"),
    "_python": attr.label(default = "@hermetic_packer//:python", allow_single_file = True),
}

def run_in_packer(ctx, recipe, output, inputs, tools = [], **kwargs):
    """Declares the action `_script RECIPE OUTPUT`, for a rule that has `_script` and PACKER_ATTRS."""
    home = ctx.file._python.owner.workspace_root
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = ["-S", "-P", "-B", ctx.file._script.path, recipe.path, output.path],
        env = {
            "PYTHONHOME": home,
            "PYTHONPATH": "%s:%s/site-packages" % (ctx.attr._library.label.workspace_root or ".", home),
            "PYTHONUTF8": "1",
        },
        inputs = [recipe] + inputs,
        tools = [ctx.file._script] + ctx.files._library + ctx.files._packer + tools,
        outputs = [output],
        **kwargs
    )
