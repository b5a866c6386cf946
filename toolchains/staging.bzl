"""Helpers for the repository rules, which stage files of the store or the machine as symlinks.

Actions name those as `external/<repository>/...`, so where they are never enters a cache key.
"""

load(":flags.bzl", "is_on")

visibility("//toolchains/...")

_CONFIGURE = "Run `jaxlib-builder build --configure_only` with your --wheels."

_STAND_IN = """\
load("@jaxlib_builder//toolchains:for_repositories.bzl", "unconfigured")

[unconfigured(name = n, message = {message}, visibility = ["//visibility:public"]) for n in {names}]
"""

NAME_IT = "jaxlib-builder fetches a library of //libs once a BUILD file names it. " + _CONFIGURE

ATTRS = {
    "advice": attr.string(default = _CONFIGURE, doc = "What to do when `root` is not set."),
    "build_file": attr.label(mandatory = True),
    "optional_targets": attr.string_list(
        doc = "Targets that `bazel query` may reach through a select() when `root` is not set.",
    ),
    "root": attr.string(mandatory = True, doc = "The --repo_env variable naming the folder."),
    "settings": attr.string_list(doc = "--repo_env variables to put in constants.bzl."),
}

def _unconfigured_impl(ctx):
    if not is_on(ctx.attr._probing):
        fail(ctx.attr.message)
    return CcInfo()

unconfigured = rule(
    doc = "A target of a toolchain that this configuration lacks: fine to query, an error to build.",
    implementation = _unconfigured_impl,
    attrs = {
        "message": attr.string(),
        "_probing": attr.label(default = "//toolchains/gpu:probing"),
    },
)

def _not_set(ctx, name):
    return "%s is not set. %s" % (name, ctx.attr.advice)

def _setting(ctx, name):
    return ctx.getenv(name) or fail(_not_set(ctx, name))

def stage(ctx, stage_files):
    """Fills the repository of a rule that has ATTRS.

    Args:
      ctx: The repository context.
      stage_files: Given `ctx` and the folder, links its files and returns constants for the BUILD file.
    """
    if ctx.attr.optional_targets and not ctx.getenv(ctx.attr.root):
        message = repr(_not_set(ctx, ctx.attr.root))
        ctx.file("BUILD.bazel", _STAND_IN.format(message = message, names = ctx.attr.optional_targets))
        return
    root = ctx.path(_setting(ctx, ctx.attr.root))
    if not root.exists:
        fail("%s is gone. %s" % (root, _CONFIGURE))
    constants = {name: _setting(ctx, name) for name in ctx.attr.settings} | stage_files(ctx, root)
    ctx.file("constants.bzl", "".join(["%s = %r\n" % item for item in constants.items()]), legacy_utf8 = False)
    ctx.symlink(ctx.attr.build_file, "BUILD.bazel")

def link_toolchain(ctx, root):
    """Links every file of a toolchain from jaxlib-builder's store.

    Args:
      ctx: The repository context.
      root: The toolchain's folder.

    Returns:
      The constants for its BUILD file: VERSION.
    """
    for entry in root.readdir():
        ctx.symlink(entry, entry.basename)
    return {"VERSION": locked_version(ctx, root)}

def locked_version(ctx, root):
    """Returns the version of the toolchain that the store keeps in `root`."""
    return json.decode(ctx.read(root.get_child("toolchain.json")))["version"]

def defined_in(header, macro):
    """Returns the value that a header's text gives a macro."""
    lines = [line.split(" ") for line in header.replace("\t", " ").splitlines() if macro in line]
    definitions = [[word for word in words if word] for words in lines]
    return [words[2] for words in definitions if words[:2] == ["#define", macro]][0]

def license_in(header):
    """Returns the comment that opens a header's text, which is where its licence is."""
    return header.partition("*/")[0] + "*/\n"
