"""Third-party code inside an extension, found by following what is really linked.

A library names its `component` in `aspect_hints`. A wheel's licences, name, extras and build record
all follow from the components that its extension reaches.
"""

visibility("//toolchains/...")

ComponentsInfo = provider(
    doc = "Third-party code that a target links in, and how it was compiled.",
    fields = {
        "components": "depset of structs with the attributes of `component`",
        "options": "depset of (name, value): choices to note in the wheel's build record",
    },
)

def _component_impl(ctx):
    return ComponentsInfo(
        components = depset([struct(
            name = ctx.label.name.removesuffix("_component"),
            version = ctx.attr.version,
            license = ctx.attr.license,
            license_files = tuple(ctx.files.license_files),
            package_url = ctx.attr.package_url,
            shared_libraries = tuple(ctx.files.shared_libraries),
            archives = tuple(ctx.files.archives),
            only_if_linked = ctx.attr.only_if_linked,
            plugin = ctx.attr.plugin,
            requirements = tuple(ctx.attr.requirements),
        )]),
        options = depset(ctx.attr.options.items()),
    )

component = rule(
    doc = "Describes third-party code. Name the target `<component>_component`.",
    implementation = _component_impl,
    attrs = {
        "archives": attr.label_list(doc = "Its static libraries.", allow_files = True),
        "license": attr.string(doc = "An SPDX expression, or the licence's name."),
        "license_files": attr.label_list(allow_files = True),
        "only_if_linked": attr.bool(doc = "It counts only if the linker uses one of its libraries."),
        "options": attr.string_dict(doc = "Choices to note in the wheel's build record."),
        "package_url": attr.string(doc = "For the SBOM, without `pkg:` and the version."),
        "plugin": attr.string(doc = "Makes a wheel that links it a plugin of this name."),
        "requirements": attr.string_list(doc = "For a CUDA plugin's extra `with-cuda`."),
        "shared_libraries": attr.label_list(
            doc = "Files named by their sonames. A wheel carries those that its modules need.",
            allow_files = True,
        ),
        "version": attr.string(mandatory = True),
    },
)

def components_of(targets):
    infos = [target[ComponentsInfo] for target in targets if ComponentsInfo in target]
    return ComponentsInfo(
        components = depset(transitive = [info.components for info in infos]),
        options = depset(transitive = [info.options for info in infos]),
    )

def plugin_of(components):
    """Returns the plugin that the components make, such as `cuda12`, or None without device code."""
    names = [component.plugin for component in components.to_list() if component.plugin]
    return names[0] if names else None

def _plugin_flag_impl(ctx):
    return config_common.FeatureFlagInfo(value = plugin_of(components_of(ctx.attr.components).components) or "")

plugin_flag = rule(
    doc = "A flag for a `config_setting`: the plugin that `components` make, such as cuda12.",
    implementation = _plugin_flag_impl,
    attrs = {"components": attr.label_list()},
)

LIBRARY_EDGES = ["deps", "implementation_deps"]

def _linked_components_impl(_target, ctx):
    edges = LIBRARY_EDGES + ["aspect_hints"]
    return components_of([t for edge in edges for t in getattr(ctx.rule.attr, edge, [])])

linked_components = aspect(implementation = _linked_components_impl, attr_aspects = LIBRARY_EDGES)
