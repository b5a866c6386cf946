"""Which files go where in a wheel. A fault here stops the build before anything is compiled."""

load("//toolchains/project:project.bzl", "ProjectInfo")
load("//toolchains/python:link.bzl", "ExtensionInfo")

visibility("//toolchains/...")

_TABLE = "[tool.jaxlib-builder.workspace]"

def _is_at(file, path):
    """Says whether `path` is the file, or a folder that holds it."""
    return (file.short_path + "/").startswith(path + "/")

def _is_at_any(file, paths):
    return any([_is_at(file, path) for path in paths])

def _is_ignored(file, workspace):
    """Says whether git ignores the file and nothing names it, so that only a glob has found it."""
    if not file.is_source or _is_at_any(file, workspace.named):
        return False
    return "/__pycache__/" in file.short_path or _is_at_any(file, workspace.ignored)

def _place_of(file, packages, project_folder):
    for source, place in packages.items():
        if _is_at(file, source):
            return place + file.short_path.removeprefix(source)
    return file.short_path.removeprefix(project_folder).removeprefix("src/")

def _top(path):
    return path.partition("/")[0]

def _refuse_outside_packages(places, project):
    tops = project.packages.values() or [project.package]
    for place in places:
        if _top(place) not in tops:
            fail("%s is outside the wheel's import packages: %s. Move it, or add its folder to `packages` in %s." % (place, ", ".join(tops), _TABLE))

def _refuse_unlisted(srcs, project):
    for path in project.unlisted:
        if not [file for file in srcs if _is_at(file, path)]:
            fail("%s is new, and only jaxlib-builder can tell whether it ships. Run `jaxlib-builder build`, or this command through `jaxlib-builder bazel`." % path)

def package_files(ctx, project):
    """Returns the files of `srcs` and of the project's packages, by their percent-encoded places.

    Args:
      ctx: The wheel rule's context.
      project: The ProjectInfo whose packages the wheel holds, or None.

    Returns:
      A dict of Files.
    """
    folder = ctx.file.project.short_path.removesuffix(ctx.file.project.basename)
    packages = project.packages if project else {}
    excluded = project.excluded if project else []
    workspace = ctx.attr._project[ProjectInfo]
    srcs = [file for file in ctx.files.srcs if not (_is_at_any(file, excluded) or _is_ignored(file, workspace))]
    named = {_place_of(file, packages, folder).replace("%", "%25"): file for file in srcs}
    if not project:
        return named
    _refuse_outside_packages(named, project)
    _refuse_unlisted(ctx.files.srcs, project)
    return named | project.files

def _may_hold(place, module):
    """Says whether a path in the wheel may provide a module. A generated folder may hold any."""
    path, stem = module.replace(".", "/") + "/", place.partition(".")[0] + "/"
    return stem.startswith(path) or path.startswith(place + "/")

def refuse_missing_entry_modules(places, project):
    """Fails if a script or another entry point names a module that the wheel would lack.

    Args:
      places: The paths in the project's own wheel, where `{package}` may stand for its package.
      project: The workspace's ProjectInfo.
    """
    places = [place.replace("{package}", project.package) for place in places]
    missing = [
        "%s points at %s" % (entry, module)
        for module, entry in project.entry_modules.items()
        if not any([_may_hold(place, module) for place in places])
    ]
    if missing:
        fail("The wheel would lack what its entry points need: %s. Correct that in %s, or add the module to `packages` in %s." % ("; ".join(missing), project.pyproject, _TABLE))

def refuse_misplaced(extension, project):
    """Fails if an extension would land outside its package, or share its name with a file there.

    Args:
      extension: A target with ExtensionInfo.
      project: The workspace's ProjectInfo.
    """
    info = extension[ExtensionInfo]
    path = info.path.replace("{package}", project.package)
    if info.path != path and project.packages and project.package not in project.packages.values():
        fail("Our runtime goes into the package %s, which is named after the project. Add it to `packages` in %s." % (project.package, _TABLE))
    if _top(path) in ("jax", "jaxlib"):
        fail("%s would be installed into JAX's own package. Give it another name." % extension.label)
    if _top(path) + ".py" in project.files:
        fail("%s goes into %s, which is a single module and no package. Give it another name." % (extension.label, _top(path)))
    stem = info.module.replace(".", "/") if info.module else None
    for place in project.files:
        is_a_module = stem and place.endswith((".py", ".so")) and place.partition(".")[0] in (stem, stem + "/__init__")
        if place == path or is_a_module:
            fail("%s and the package's file %s have one name. Rename one, or add the file to `exclude` in %s." % (extension.label, place, _TABLE))
