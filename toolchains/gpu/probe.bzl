"""Tells which extensions hold device code, whether or not a GPU is configured.

An extension with device code is incompatible with a build for the CPU alone, and so is whatever
depends on it. A probe looks at it in a configuration of its own, which is analysed and never built.
"""

load("//toolchains:components.bzl", "ComponentsInfo", "plugin_of")
load("//toolchains/python:link.bzl", "ExtensionInfo")

visibility("//toolchains/...")

_AS_FOR_CUDA = {
    str(Label(":probing")): True,
    str(Label("//toolchains/cuda:enabled")): True,
}

_probing = transition(
    implementation = lambda _settings, _attr: _AS_FOR_CUDA,
    inputs = [],
    outputs = list(_AS_FOR_CUDA),
)

def refuse_duplicate_names(extensions):
    """Fails if two extensions would be installed under one name.

    Args:
      extensions: Targets with ExtensionInfo.
    """
    owners = {}
    for extension in extensions:
        name = extension[ExtensionInfo].module or extension[ExtensionInfo].path
        if name in owners:
            fail("%s and %s are both named %s. Rename one." % (owners[name], extension.label, name))
        owners[name] = extension.label

def _probe_impl(ctx):
    refuse_duplicate_names(ctx.attr.extensions)
    asked = [ctx.attr.extensions[index] for index in ctx.attr.indices]
    found = any([plugin_of(extension[ComponentsInfo].components) for extension in asked])
    return config_common.FeatureFlagInfo(value = str(found))

_probe = rule(
    implementation = _probe_impl,
    attrs = {
        "extensions": attr.label_list(providers = [ExtensionInfo], cfg = _probing),
        "indices": attr.int_list(),
    },
)

def device_code_probe(name, extensions, indices, testonly = None):
    """Declares a condition for `select()`: one of the `extensions` at those `indices` holds device code."""
    _probe(name = name + "_probe", extensions = extensions, indices = indices, testonly = testonly)
    native.config_setting(name = name, flag_values = {name + "_probe": "True"}, testonly = testonly)
