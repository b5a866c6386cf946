"""The workspace's project, from the folder that jaxlib_builder/project/repository.py writes.

A glob alone could not ask git what is ignored, cross a BUILD file, or take every file name.
"""

load("//toolchains:staging.bzl", "ATTRS", "stage")

visibility("//toolchains/...")

ProjectInfo = provider(
    doc = "What goes into the project's own wheel, other than compiled code.",
    fields = {
        "build_files": "The digests of the workspace's BUILD files, by their paths",
        "entry_modules": "The modules that entry points need, each with an entry point that names it",
        "excluded": "The paths in the workspace that `exclude` matches",
        "executables": "Those of `files` that are programs",
        "files": "Files by their places in the wheel, which are percent-encoded",
        "ignored": "The files and folders in the workspace that git ignores",
        "metadata": "depset of pyproject.toml, the readme and the licences, laid out as in the workspace",
        "named": "The ignored paths that `include` matches, or that a Bazel file spells out",
        "oldest_jaxlib": "The version whose FFI headers are used, and below which wheels admit none",
        "package": "The import name that follows from the project's name",
        "packages": "The places in the wheel of the packages, by their paths in the workspace",
        "pyproject": "The path in the workspace of the file with the [project] table",
        "pyproject_file": "That file as it lies among `metadata`",
        "unlisted": "Paths that have appeared in the packages since jaxlib-builder read them",
        "version": "The project's version, for a table that leaves it dynamic",
    },
)

def _kernel_project_impl(ctx):
    return ProjectInfo(
        build_files = ctx.attr.build_files,
        entry_modules = ctx.attr.entry_modules,
        excluded = ctx.attr.excluded,
        executables = ctx.attr.executables,
        files = {place: file.files.to_list()[0] for file, place in ctx.attr.files.items()},
        ignored = ctx.attr.ignored,
        metadata = depset(ctx.files.metadata),
        named = ctx.attr.named,
        oldest_jaxlib = ctx.attr.oldest_jaxlib,
        package = ctx.attr.package,
        packages = ctx.attr.packages,
        pyproject = ctx.attr.pyproject,
        pyproject_file = ctx.file.pyproject_file,
        unlisted = ctx.attr.unlisted,
        version = ctx.attr.version,
    )

_kernel_project = rule(
    implementation = _kernel_project_impl,
    attrs = {
        "build_files": attr.string_dict(),
        "entry_modules": attr.string_dict(),
        "excluded": attr.string_list(),
        "executables": attr.string_list(),
        "files": attr.label_keyed_string_dict(allow_files = True),
        "ignored": attr.string_list(),
        "metadata": attr.label_list(allow_files = True),
        "named": attr.string_list(),
        "oldest_jaxlib": attr.string(),
        "package": attr.string(),
        "packages": attr.string_dict(),
        "pyproject": attr.string(),
        "pyproject_file": attr.label(allow_single_file = True),
        "unlisted": attr.string_list(),
        "version": attr.string(),
    },
)

def _unlisted(listing):
    """Returns the packages' files that are newer than the listing, which plain `bazel` does not renew."""
    found = []
    for link, folder in listing["folders"].items():
        known = {name: None for name in folder["names"]}
        for path in native.glob([link + "/*"], exclude_directories = 0):
            name = path.rpartition("/")[2]
            if not (name in known or name.startswith(".") or name.endswith(tuple(listing["unshipped_suffixes"]))):
                found.append(folder["path"] + "/" + name)
    return found

def kernel_project(name, listing):
    _kernel_project(
        name = name,
        # The glob leaves out the link to a file that has been deleted since.
        files = {link: listing["files"][link] for link in native.glob(["files/*"])},
        # A list from before an upgrade lasts until the next build.
        ignored = listing.get("ignored", []),
        metadata = native.glob(["metadata/**"]),
        named = listing.get("named", []),
        unlisted = _unlisted(listing),
        visibility = [Label("//toolchains:rules")],
        **listing["attributes"]
    )

def _stage_project(ctx, root):
    for name in ("files", "folders", "metadata"):
        ctx.symlink(root.get_child(name), name)
    return {"LISTING": json.decode(ctx.read(root.get_child("project.json")))["for_bazel"]}

project_repository = repository_rule(lambda ctx: stage(ctx, _stage_project), attrs = ATTRS)
