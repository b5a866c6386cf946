"""Compiles a header once for all the libraries that begin their sources with it.

clang can only reuse that work under the options that it was done with. A library whose options
differ includes the header as text instead, which is slower and means the same.
"""

load(":compiler.bzl", "configure_cc", "cxx_flags", "unkeyed_native_flag", "use_cc_toolchain")

visibility("//toolchains/...")

PrecompiledHeaderInfo = provider(
    doc = "A header and its compiled form.",
    fields = {
        "compiled": "The File that clang reads in the header's place, or None if there is none",
        "flags": "The options that it was compiled with",
        "header": "The header's File",
        "unused_macros": "The names of macros that make no difference to it",
    },
)

_CommandsInfo = provider(doc = "How a library's C++ sources are compiled.", fields = ["commands"])

# Marks a copy of a library that is analysed to learn its commands, and never built.
ONLY_ANALYSED = "only_analysed"

_LOCKED_CLANG = "/bin/clang"

# What a gpu_library defines.
_VENDOR_MACROS = ["JAXLIB_BUILDER_CUDA", "JAXLIB_BUILDER_ROCM", "__HIP_PLATFORM_AMD__"]

def _precompiled_header_impl(ctx):
    own = CcInfo(compilation_context = cc_common.create_compilation_context(headers = depset([ctx.file.src])))
    library = cc_common.merge_cc_infos(direct_cc_infos = [own], cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    headers = library.compilation_context
    cc_toolchain, _ = configure_cc(ctx)
    flags = cxx_flags(ctx, headers, ctx.attr.copts)

    # The options below are clang's internal ones, so only the locked version is known to have them.
    compiled = None
    if cc_toolchain.compiler_executable.endswith(_LOCKED_CLANG) and not unkeyed_native_flag(flags):
        compiled = ctx.actions.declare_file(ctx.label.name + ".pch")
        ctx.actions.run(
            executable = cc_toolchain.compiler_executable,
            arguments = flags + [
                "-fpch-instantiate-templates",
                "-Xclang",
                "-fno-pch-timestamp",
                # clang records absolute paths. Under this name they hold in every sandbox.
                "-Xclang",
                "-working-directory=/proc/self/cwd",
                "-xc++-header",
                ctx.file.src.path,
                "-o",
                compiled.path,
            ],
            inputs = depset(transitive = [headers.headers, cc_toolchain.all_files]),
            outputs = [compiled],
            mnemonic = "HeaderCompile",
            progress_message = "Precompiling " + ctx.file.src.short_path,
        )
    return [library, PrecompiledHeaderInfo(
        compiled = compiled,
        flags = flags,
        header = ctx.file.src,
        unused_macros = _VENDOR_MACROS if ctx.attr.same_for_gpus else [],
    )]

precompiled_header = rule(
    doc = "A header to name as the `precompiled_header` of libraries.",
    implementation = _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(doc = "The options of the libraries that use it, a word each."),
        "deps": attr.label_list(doc = "The libraries whose headers it includes.", providers = [CcInfo]),
        "same_for_gpus": attr.bool(doc = "Whether it never asks which GPU vendor it is compiled for, if any."),
        "src": attr.label(doc = "The header.", allow_single_file = True, mandatory = True),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)

# Each is followed by a source, an output or the root of a repository.
_NAMING_FILES = ["-MF", "-c", "-iquote", "-o"]

def _is_warning(flag):
    # -Wp, passes options on, and -Wdeprecated defines a macro.
    return flag.startswith("-W") and "," not in flag and not flag.endswith("deprecated")

def _is_toolchain_folder(path):
    return "external/hermetic_" in path or "external/local_rocm" in path

def _significant(flags, unused_macros):
    """Returns what in a command's options can change how clang reads a header."""
    level, standard, macros, others = "-O0", None, {}, []
    for before, flag in zip([""] + flags, flags):
        if before in _NAMING_FILES or flag in _NAMING_FILES or flag in ("-MD", "-isystem"):
            continue
        if before == "-isystem":
            others += [] if _is_toolchain_folder(flag) else [before, flag]
        elif flag.startswith("-O"):
            level = "-O3" if flag in ("-O1", "-O2") else flag
        elif flag.startswith("-std="):
            standard = flag
        elif flag.startswith(("-D", "-U")) and flag[2:]:
            macros[flag[2:].partition("=")[0]] = flag
        elif not flag.startswith("-frandom-seed=") and not _is_warning(flag):
            others.append(flag)
    return level, standard, macros | {name: None for name in unused_macros}, others

def _cxx_commands_impl(target, _ctx):
    commands = [action.argv for action in target.actions if action.mnemonic == "CppCompile"]
    return _CommandsInfo(commands = [
        command
        for command in commands
        if "-c" in command and not command[command.index("-c") + 1].endswith((".c", ".s", ".S", ".asm"))
    ])

_cxx_commands = aspect(implementation = _cxx_commands_impl)

def _header_options_impl(ctx):
    info = ctx.attr.header[PrecompiledHeaderInfo]
    wanted = _significant(info.flags, info.unused_macros)
    commands = ctx.attr.library[_CommandsInfo].commands
    fits = all([_significant(command[1:], info.unused_macros) == wanted for command in commands])
    use = fits and commands and info.compiled and "precompiled_headers" not in ctx.disabled_features
    option, file = ("-include-pch", info.compiled) if use else ("-include", info.header)
    return [
        DefaultInfo(files = depset([file])),
        platform_common.TemplateVariableInfo({"INCLUDE_HEADER": "%s '%s'" % (option, file.path.replace("'", "'\\''"))}),
    ]

_header_options = rule(
    doc = "Chooses between a header and its compiled form, by the commands that `library` has without either.",
    implementation = _header_options_impl,
    attrs = {
        "header": attr.label(providers = [PrecompiledHeaderInfo]),
        "library": attr.label(aspects = [_cxx_commands]),
    },
)

def library_with_header(name, precompiled_header = None, **kwargs):
    """Declares a `cc_library` whose C++ sources begin with a header, if one is given.

    Args:
      name: The target's name.
      precompiled_header: A `precompiled_header` target, or None.
      **kwargs: Other attributes of `cc_library`.
    """

    def extended(**more):
        return {key: (kwargs.get(key) or []) + value for key, value in more.items()}

    if precompiled_header:
        kwargs |= extended(implementation_deps = [precompiled_header])
        private = extended(tags = ["manual", ONLY_ANALYSED]) | {"visibility": ["//visibility:private"]}

        # Only a library's actions show all its options: no rule can read --per_file_copt.
        native.cc_library(name = name + "_without_header", **(kwargs | private))
        options = name + "_header_options"
        common = {key: kwargs[key] for key in ("compatible_with", "features", "testonly") if key in kwargs}
        _header_options(name = options, header = precompiled_header, library = name + "_without_header", **(common | private))
        kwargs |= extended(additional_compiler_inputs = [options], cxxopts = ["$(INCLUDE_HEADER)"], toolchains = [options])
    native.cc_library(name = name, **kwargs)
