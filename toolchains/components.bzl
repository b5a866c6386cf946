"""Third-party code inside an extension, found by following what is really linked.

A library names its `component` in `aspect_hints`. A wheel's licences, name and build record all
follow from the components that its extension reaches.
"""

ComponentsInfo = provider(
    doc = "Third-party code that a target links in.",
    fields = {"components": "depset of structs with the attributes of `component`"},
)

def _component_impl(ctx):
    return ComponentsInfo(components = depset([struct(
        name = ctx.label.name.removesuffix("_component"),
        version = ctx.attr.version,
        licenses = tuple(ctx.files.license_files),
        plugin = ctx.attr.plugin,
        options = tuple(ctx.attr.options.items()),
    )]))

component = rule(
    doc = "Describes third-party code. Name the target `<component>_component`.",
    implementation = _component_impl,
    attrs = {
        "license_files": attr.label_list(allow_files = True),
        "options": attr.string_dict(doc = "Choices to note in the wheel's build record."),
        "plugin": attr.string(doc = "Makes a wheel that links it a plugin of this name."),
        "version": attr.string(mandatory = True),
    },
)

def components_of(targets):
    return depset(transitive = [t[ComponentsInfo].components for t in targets if ComponentsInfo in t])

_EDGES = ["deps", "implementation_deps"]

def _linked_components_impl(_target, ctx):
    neighbours = [t for edge in _EDGES + ["aspect_hints"] for t in getattr(ctx.rule.attr, edge, [])]
    return ComponentsInfo(components = components_of(neighbours))

linked_components = aspect(implementation = _linked_components_impl, attr_aspects = _EDGES)
