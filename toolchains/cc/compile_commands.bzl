"""Lists the compiler commands below a target and makes the headers that they read, compiling nothing."""

load(":precompiled_header.bzl", "ONLY_ANALYSED", "PrecompiledHeaderInfo")

visibility("//toolchains/...")

_COMPILERS = ["CppCompile", "CudaCompile", "HipCompile"]

_NeededInfo = provider(
    doc = "What an editor needs for the workspace's sources at and below a target.",
    fields = {"files": "depset of the lists of commands, and of the generated files that those read"},
)

def _targets_in(attributes):
    values = [getattr(attributes, name) for name in dir(attributes) if name not in ("to_json", "to_proto")]
    items = [each for value in values for each in (value if type(value) == "list" else [value])]
    return [each for each in items if type(each) == "Target"]

def _with_headers_as_text(arguments, below):
    """Names each precompiled header's source, as clangd cannot read what another clang compiled."""
    infos = [each[PrecompiledHeaderInfo] for each in below if PrecompiledHeaderInfo in each]
    changes = {info.compiled.path: info.header.path for info in infos if info.compiled}
    changes |= {"-include-pch": "-include"} if changes else {}
    return [changes.get(argument, argument) for argument in arguments]

def _own_files(target, below, ctx):
    compiles = [each for each in target.actions if each.mnemonic in _COMPILERS and "-c" in each.argv]
    if target.label.workspace_name or not compiles or ONLY_ANALYSED in ctx.rule.attr.tags:
        return []
    commands = ctx.actions.declare_file(target.label.name + ".compile_commands.json")
    ctx.actions.write(commands, json.encode([_with_headers_as_text(action.argv, below) for action in compiles]))
    headers = [each[CcInfo].compilation_context.headers for each in [target] + below if CcInfo in each]
    read = depset(transitive = headers + [action.inputs for action in compiles]).to_list()
    generated = [file for file in read if not file.is_source and "_middlemen" not in file.path]
    return [commands] + [file for file in generated if file.extension != "pch"]

def _compile_commands_impl(target, ctx):
    below = _targets_in(ctx.rule.attr)
    theirs = [each[_NeededInfo].files for each in below if _NeededInfo in each]
    files = depset(_own_files(target, below, ctx), transitive = theirs)
    return [_NeededInfo(files = files), OutputGroupInfo(compile_commands = files)]

compile_commands = aspect(implementation = _compile_commands_impl, attr_aspects = ["*"])
