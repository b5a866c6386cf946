"""Offers libraries' headers under the other folders by which JAX's sources include them."""

visibility("//toolchains/jax")

# Deep enough for cub/cub.cuh. What those include in turn is found without a prefix.
_DEEPEST = 1

def _names_of(headers):
    folders = [folder + "/" for folder in headers.system_includes.to_list()]
    names = [file.path.removeprefix(folder) for file in headers.headers.to_list() for folder in folders if file.path.startswith(folder)]
    return {name: None for name in names if name.count("/") <= _DEEPEST}

def _forwarding_headers_impl(ctx):
    libraries = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    files = []
    for name in _names_of(libraries.compilation_context):
        if name.startswith(ctx.attr.only):
            files.append(ctx.actions.declare_file("/".join([ctx.label.name, ctx.attr.prefix, name])))
            ctx.actions.write(files[-1], "#include <%s>\n" % name)
    folder = "/".join([ctx.bin_dir.path, ctx.label.workspace_root, ctx.label.package, ctx.label.name])
    forwarding = cc_common.create_compilation_context(headers = depset(files), system_includes = depset([folder]))
    return cc_common.merge_cc_infos(cc_infos = [CcInfo(compilation_context = forwarding), libraries])

forwarding_headers = rule(
    implementation = _forwarding_headers_impl,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "only": attr.string(doc = "What the headers' names must start with."),
        "prefix": attr.string(mandatory = True),
    },
)
