"""The C++ compiler as our rules use it: its toolchain, and the options that need care."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

visibility("//toolchains/...")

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

def cxx_flags(ctx, headers, copts = [], local_defines = []):
    """Returns the options that clang would get for a C++ source of the current target.

    Args:
      ctx: The context of a rule that uses the C++ toolchain.
      headers: A compilation context.
      copts: The target's own options.
      local_defines: The target's own macros.

    Returns:
      A list of words, which names no source and no output.
    """
    cc_toolchain, features = configure_cc(ctx)
    return list(cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = ACTION_NAMES.cpp_compile,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = cc_toolchain,
            user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + copts,
            include_directories = headers.includes,
            quote_include_directories = headers.quote_includes,
            system_include_directories = depset(
                transitive = [headers.system_includes, headers.external_includes],
            ),
            preprocessor_defines = depset(local_defines, transitive = [headers.defines]),
            use_pic = True,
        ),
    ))

def options_by_language(copts):
    """Splits `copts` so that each `-std=` reaches only the sources of its own language.

    Args:
      copts: Options for the compiler.

    Returns:
      Attributes of `cc_library`.
    """
    if type(copts) != "list":  # A select() cannot be looked into.
        return {"copts": copts}
    standards = [option for option in copts if option.startswith("-std=")]
    return {
        "conlyopts": [option for option in standards if "++" not in option],
        "copts": [option for option in copts if option not in standards],
        "cxxopts": [option for option in standards if "++" in option],
    }

# jaxlib_builder/targets/cpu.py sets this macro to a digest of the CPU, which so enters the cache key.
_CPU_DIGEST = "-DJAXLIB_BUILDER_NATIVE_CPU="

def unkeyed_native_flag(arguments):
    """Returns the option that compiles for the `native` CPU, if the command does not say which CPU that is."""
    command = " ".join(arguments)
    found = [flag for flag in ("-march=native", "-mcpu=native") if flag in command]
    return found[0] if found and _CPU_DIGEST not in command else None

def refuse_unkeyed_native(label, arguments):
    """Fails if a command compiles for the `native` CPU, and its cache key lacks which CPU that is.

    Args:
      label: The target that is compiled.
      arguments: The words of the command.
    """
    flag = unkeyed_native_flag(arguments)
    if flag:
        fail("%s is compiled with %s, and a cache could answer with code for another machine's CPU. Name a CPU, as in -march=haswell, or pass --target_cpu_features=native, whose wheels cannot be released." % (label, flag))
