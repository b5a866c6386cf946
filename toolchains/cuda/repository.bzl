"""A CUDA toolkit, locked or local, in the classic layout that clang expects; and its libraries."""

load("//toolchains:platform.bzl", "host_of", "target_of")
load("//toolchains:staging.bzl", "ATTRS", "defined_in", "license_in", "link_toolchain", "stage")

visibility("//toolchains/...")

_REQUIRED = ["bin", "include", "lib/libcudart_static.a", "nvvm"]

def _places_of_parts(ctx, root):
    """Returns where each part of the toolkit may be. Its libraries must be the target's."""
    host, target = host_of(ctx), target_of(ctx)
    folders = [target.cuda_folder + "/lib"] + (["lib64", "lib"] if target == host else [])
    libraries = [root.get_child(folder) for folder in folders]
    if ctx.getenv("HERMETIC_CUDA_RUNTIME_ROOT"):
        libraries = [ctx.path(ctx.getenv("HERMETIC_CUDA_RUNTIME_ROOT")).get_child("lib")]
    return {
        "bin": [root.get_child("bin")],
        "include": [root.get_child(each.cuda_folder, "include") for each in (target, host)] + [root.get_child("include")],
        "lib/libcudadevrt.a": [folder.get_child("libcudadevrt.a") for folder in libraries],
        "lib/libcudart_static.a": [folder.get_child("libcudart_static.a") for folder in libraries],
        "link_stubs": [folder.get_child("stubs") for folder in libraries],
        "nvvm": [root.get_child("nvvm")],
    }

def _stage_toolkit(ctx, root):
    for part, places in _places_of_parts(ctx, root).items():
        found = [place for place in places if place.exists]
        if found:
            ctx.symlink(found[0], part)
        elif part in _REQUIRED:
            fail("%s has no %s." % (root, part))
    header = ctx.read(ctx.path("include/cuda_runtime_api.h").realpath)

    known = ["licenses/cccl/LICENSE", "licenses/cuda-cudart-static_%s/LICENSE" % host_of(ctx).conda_subdir, "EULA.txt"]
    licenses = [name for name in known if root.get_child(name).exists]
    for name in licenses:
        ctx.symlink(root.get_child(name), name)
    if not licenses:
        ctx.file("LICENSE", license_in(header))

    # clang includes this cuRAND header in every source, only to patch it, so an empty one will do.
    ctx.file("stand_ins/curand_mtgp32_kernel.h")

    number = int(defined_in(header, "CUDART_VERSION"))
    return {
        "HAS_NEWER_CLANG": bool(ctx.getenv("HERMETIC_CUDA_CLANG_ROOT")),
        "LICENSES": licenses or ["LICENSE"],
        "VERSION": "%d.%d" % (number // 1000, number % 1000 // 10),
    }

cuda_repository = repository_rule(lambda ctx: stage(ctx, _stage_toolkit), attrs = ATTRS)

def _stage_library(ctx, root):
    packages = json.decode(ctx.read(root.get_child("toolchain.json")))["conda"]
    versions = dict([package["file"].rsplit("-", 2)[:2] for package in packages])
    return link_toolchain(ctx, root) | {"PACKAGE_VERSIONS": versions}

cuda_library_repository = repository_rule(lambda ctx: stage(ctx, _stage_library), attrs = ATTRS)
