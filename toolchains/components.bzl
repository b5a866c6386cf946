"""Third-party code inside an extension, found by following what is really linked.

A library names its `component` in `aspect_hints`. A wheel's licences, name, extras and build record
all follow from the components that its extension reaches.
"""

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
            licenses = tuple(ctx.files.license_files),
            plugin = ctx.attr.plugin,
            requirements = tuple(ctx.attr.requirements),
        )]),
        options = depset(ctx.attr.options.items()),
    )

component = rule(
    doc = "Describes third-party code. Name the target `<component>_component`.",
    implementation = _component_impl,
    attrs = {
        "license_files": attr.label_list(allow_files = True),
        "options": attr.string_dict(doc = "Choices to note in the wheel's build record."),
        "plugin": attr.string(doc = "Makes a wheel that links it a plugin of this name."),
        "requirements": attr.string_list(doc = "For a CUDA plugin's extra `with-cuda`."),
        "version": attr.string(mandatory = True),
    },
)

def components_of(targets):
    infos = [target[ComponentsInfo] for target in targets if ComponentsInfo in target]
    return ComponentsInfo(
        components = depset(transitive = [info.components for info in infos]),
        options = depset(transitive = [info.options for info in infos]),
    )

LIBRARY_EDGES = ["deps", "implementation_deps"]

def _linked_components_impl(_target, ctx):
    edges = LIBRARY_EDGES + ["aspect_hints"]
    return components_of([t for edge in edges for t in getattr(ctx.rule.attr, edge, [])])

linked_components = aspect(implementation = _linked_components_impl, attr_aspects = LIBRARY_EDGES)
