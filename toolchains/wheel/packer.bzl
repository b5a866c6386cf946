"""Runs a script in the packer: a locked Python that can import a part of jaxlib_builder."""

visibility("//toolchains/...")

_INTERPRETER_ATTRS = {
    "_packer": attr.label(default = "@hermetic_packer//:files"),
    "_python": attr.label(default = "@hermetic_packer//:python", allow_single_file = True),
}

PACKER_ATTRS = _INTERPRETER_ATTRS | {"_library": attr.label(default = Label(":library"))}

def _run(ctx, recipe, output, inputs, tools, library, **kwargs):
    home = ctx.file._python.owner.workspace_root
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = ["-S", "-P", "-B", ctx.file._script.path, recipe.path, output.path],
        env = {
            "PYTHONHASHSEED": "0",
            "PYTHONHOME": home,
            "PYTHONPATH": ":".join([file.path for file in library] + [home + "/site-packages"]),
            "PYTHONUTF8": "1",
        },
        inputs = [recipe] + inputs,
        tools = [ctx.file._script] + library + ctx.files._packer + tools,
        outputs = [output],
        **kwargs
    )

def run_in_packer(ctx, recipe, output, inputs, tools = [], **kwargs):
    """Declares the action `_script RECIPE OUTPUT`, for a rule that has `_script` and PACKER_ATTRS."""
    _run(ctx, recipe, output, inputs, tools, ctx.files._library, **kwargs)

def _bytecode_impl(ctx):
    recipe, output = [ctx.actions.declare_file(ctx.label.name + suffix) for suffix in (".json", ".zip")]
    names = {("%s/%s" % (file.owner.package, file.owner.name)).removeprefix("/site-packages/"): file.path for file in ctx.files.srcs}
    ctx.actions.write(recipe, json.encode(names))
    _run(ctx, recipe, output, ctx.files.srcs, [], [], mnemonic = "PackerBytecode", progress_message = "Preparing the packer")
    return DefaultInfo(files = depset([output]))

bytecode = rule(
    doc = "A zip of compiled modules. Without it, compiling them would be most of each script's time.",
    implementation = _bytecode_impl,
    attrs = _INTERPRETER_ATTRS | {
        "srcs": attr.label_list(allow_files = [".py"]),
        "_script": attr.label(default = ":write_bytecode.py", allow_single_file = True),
    },
)
