"""The locked Python. In a cross build it runs this machine's interpreter and has the target's headers."""

load("//toolchains:staging.bzl", "ATTRS", "link_toolchain", "stage")

visibility("//toolchains/...")

def _stage_python(ctx, root):
    constants = link_toolchain(ctx, root)
    target = ctx.getenv("HERMETIC_TARGET_PYTHON_ROOT")
    for folder in ("include", "licenses") if target else ():
        ctx.delete(folder)
        ctx.symlink(target + "/" + folder, folder)
    return constants

python_repository = repository_rule(lambda ctx: stage(ctx, _stage_python), attrs = ATTRS)
