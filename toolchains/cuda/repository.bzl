"""A CUDA toolkit, locked or local, in the classic layout that clang expects; and its libraries."""

load("//toolchains:platform.bzl", "PLATFORM")
load("//toolchains:staging.bzl", "ATTRS", "defined_in", "license_in", "link_toolchain", "stage")

visibility("//toolchains/...")

_LIB = [PLATFORM.cuda_folder + "/lib", "lib64", "lib"]

# Where a toolkit may keep each part.
_PARTS = {
    "bin": ["bin"],
    "include": [PLATFORM.cuda_folder + "/include", "include"],
    "lib/libcudart_static.a": [folder + "/libcudart_static.a" for folder in _LIB],
    "nvvm": ["nvvm"],
}

_OPTIONAL_PARTS = {
    "lib/libcudadevrt.a": [folder + "/libcudadevrt.a" for folder in _LIB],
    "link_stubs": [folder + "/stubs" for folder in _LIB],
}

_LICENSES = ["licenses/cccl/LICENSE", "licenses/cuda-cudart-static_%s/LICENSE" % PLATFORM.conda_subdir, "EULA.txt"]

def _stage_toolkit(ctx, root):
    for part, places in (_PARTS | _OPTIONAL_PARTS).items():
        found = [place for place in places if root.get_child(place).exists]
        if found:
            ctx.symlink(root.get_child(found[0]), part)
        elif part in _PARTS:
            fail("%s has no %s." % (root, part))
    header = ctx.read(ctx.path("include/cuda_runtime_api.h").realpath)

    licenses = [name for name in _LICENSES if root.get_child(name).exists]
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
