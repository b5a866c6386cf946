"""Shows Bazel a folder that jaxlib_builder/store/libraries/repository.py writes."""

load("//toolchains:staging.bzl", "ATTRS", "stage")

def _stage_libraries(ctx, root):
    for name in ("prefix", "private"):
        ctx.symlink(root.get_child(name), name)
    return {"LISTING": json.decode(ctx.read(root.get_child("libraries.json")))}

libraries_repository = repository_rule(lambda ctx: stage(ctx, _stage_libraries), attrs = ATTRS)
