"""Gives our rules the C++ toolchain as `cc_library` sees it."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

use_cc_toolchain = use_cpp_toolchain

def configure_cc(ctx):
    """Returns the toolchain and its feature configuration for the current target."""
    cc_toolchain = find_cpp_toolchain(ctx)
    return cc_toolchain, cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = cc_toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
