"""The repository of a workspace's conda packages: a target for each, with its headers and libraries."""

load("//toolchains:components.bzl", "component")
load("//toolchains:staging.bzl", "ATTRS", "stage")
load("//toolchains/cc:compiler.bzl", "configure_cc", "use_cc_toolchain")

visibility("//toolchains/...")

def _shared_library_impl(ctx):
    cc_toolchain, features = configure_cc(ctx)
    library = cc_common.create_library_to_link(
        actions = ctx.actions,
        cc_toolchain = cc_toolchain,
        feature_configuration = features,
        dynamic_library = ctx.file.src,
        # They find each other through $ORIGIN, so a test must see them in one folder.
        dynamic_library_symlink_path = ctx.label.workspace_name + "/" + ctx.file.src.basename,
    )
    linked = cc_common.create_linker_input(owner = ctx.label, libraries = depset([library]))
    return [
        CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([linked]))),
        DefaultInfo(runfiles = ctx.runfiles([library.dynamic_library])),
    ]

_shared_library = rule(
    implementation = _shared_library_impl,
    attrs = {"src": attr.label(allow_single_file = True)},
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)

def _package(name, package, system):
    binaries = package["archives"] + package["owned"]
    component(
        name = name + "_component",
        archives = package["archives"],
        license = package["license"],
        license_files = package["license_files"],
        # Headers count if the project names them, or if they are all that there is.
        only_if_linked = not package["headers"] or (bool(binaries) and not package["is_public"]),
        package_url = "conda/" + name,
        shared_libraries = ["private/" + each for each in package["owned"] if each not in system],
        version = package["version"],
    )
    native.cc_library(
        name = name,
        srcs = package["archives"],
        textual_hdrs = package["headers"],
        aspect_hints = [name + "_component"],
        data = package["owned"],
        defines = [each.replace("$", "$$").replace('"', '\\"') for each in package["defines"]],
        includes = package["includes"],
        linkopts = ["-ldl", "-lrt"] if package["archives"] else [],
        linkstatic = True,
        visibility = ["//visibility:public"] if package["is_public"] else None,
        deps = package["linked"] + package["depends"],
    )

# buildifier: disable=unnamed-macro
def conda_packages(listing):
    for name in listing["shared"]:
        _shared_library(name = name, src = "private/" + name)
    for name, package in listing["packages"].items():
        _package(name, package, listing["system"])

def _stage_libraries(ctx, root):
    for name in ("prefix", "private"):
        ctx.symlink(root.get_child(name), name)
    return {"LISTING": json.decode(ctx.read(root.get_child("libraries.json")))}

libraries_repository = repository_rule(lambda ctx: stage(ctx, _stage_libraries), attrs = ATTRS)
