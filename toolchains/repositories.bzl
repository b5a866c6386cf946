"""Presents toolchains from jaxlib-builder's store to Bazel as repositories.

Actions name them as `external/<repository>/...`, so where the store is never enters a cache key.
"""

def _setting(ctx, name):
    value = ctx.getenv(name)
    if not value:
        fail("%s is not set. Run `jaxlib-builder build --configure_only` with your --wheels." % name)
    return value

def _store_repository_impl(ctx):
    root = ctx.path(_setting(ctx, ctx.attr.root))
    manifest = root.get_child("toolchain.json")
    if not manifest.exists:
        fail("%s is gone. Run `jaxlib-builder build --configure_only` to fetch it again." % root)
    for entry in root.readdir():
        ctx.symlink(entry, entry.basename)
    for license, header in ctx.attr.licenses_in_headers.items():
        ctx.file(license, ctx.read(root.get_child(header)).partition("*/")[0] + "*/\n")

    constants = {name: _setting(ctx, name) for name in ctx.attr.settings}
    constants["VERSION"] = json.decode(ctx.read(manifest))["version"]
    ctx.file("constants.bzl", "".join(["%s = %r\n" % item for item in constants.items()]))
    ctx.symlink(ctx.attr.build_file, "BUILD.bazel")

_store_repository = repository_rule(
    implementation = _store_repository_impl,
    attrs = {
        "build_file": attr.label(mandatory = True),
        "licenses_in_headers": attr.string_dict(
            doc = "Licence files to write, each from the opening comment of a header.",
        ),
        "root": attr.string(mandatory = True, doc = "The --repo_env variable naming the folder."),
        "settings": attr.string_list(doc = "--repo_env variables to put in constants.bzl."),
    },
)

# buildifier: disable=unnamed-macro
def kernel_toolchains():
    """Declares the toolchain repositories. Bazel opens only those that a build uses."""
    _store_repository(
        name = "hermetic_clang",
        root = "HERMETIC_CLANG_ROOT",
        build_file = Label("//toolchains/cc:clang.BUILD"),
    )
    _store_repository(
        name = "hermetic_cuda",
        root = "HERMETIC_CUDA_ROOT",
        settings = ["HERMETIC_CUDA_COMPUTE_CAPABILITIES"],
        build_file = Label("//toolchains/cuda:cuda.BUILD"),
    )
    _store_repository(
        name = "hermetic_python",
        root = "HERMETIC_PYTHON_ROOT",
        settings = ["HERMETIC_PYTHON_VERSION"],
        build_file = Label("//toolchains/python:python.BUILD"),
    )
    _store_repository(
        name = "hermetic_nanobind",
        root = "HERMETIC_NANOBIND_ROOT",
        licenses_in_headers = {
            "LICENSE.robin_map": "site-packages/nanobind/ext/robin_map/include/tsl/robin_map.h",
        },
        build_file = Label("//toolchains/python:nanobind.BUILD"),
    )
    _store_repository(
        name = "hermetic_xla_ffi",
        root = "HERMETIC_XLA_FFI_ROOT",
        build_file = Label("//toolchains/xla:xla_ffi.BUILD"),
    )
    _store_repository(
        name = "hermetic_packer",
        root = "HERMETIC_PACKER_ROOT",
        build_file = Label("//toolchains/wheel:packer.BUILD"),
    )
