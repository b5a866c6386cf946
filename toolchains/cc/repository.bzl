"""The locked clang, or the machine's own clang over the locked sysroot, C++ library and linker."""

load("//toolchains:platform.bzl", "host_of", "target_of")
load("//toolchains:staging.bzl", "ATTRS", "link_toolchain", "locked_version", "stage")

visibility("//toolchains/...")

# The machine's clang may be clang++, or a script that needs a PATH.
_WRAPPER = """#!/bin/sh
PATH="$PATH:/usr/bin:/bin" exec '{clang}' --driver-mode=gcc -resource-dir "${{0%/*}}" "$@"
"""

# nvcc learns the target by running the compiler with no options. Without this script, it would
# compile device code with the host's `char` and `wchar_t`.
_CROSS_WRAPPER = """#!/bin/sh
exec "${{0%/cross/clang}}/{compiler}" --target={triple} "$@"
"""

def _run_clang(ctx, clang, *arguments):
    done = ctx.execute([clang] + list(arguments))
    if done.return_code:
        fail("`%s %s` failed: %s" % (clang, " ".join(arguments), done.stderr))
    return done.stdout.strip()

def _compiler_files(resources):
    """Returns the real clang behind any wrapper script, and the libraries that hold its code."""
    libraries = resources.dirname.dirname
    found = [each for each in libraries.readdir() if each.basename.startswith(("libclang-cpp.so", "libLLVM"))]
    found = [each for each in found if ".so" in each.basename] + [libraries.dirname.get_child("bin/clang")]
    return sorted({str(each.realpath): None for each in found if each.exists})

def _stage_local_clang(ctx, clang):
    ctx.watch(clang)
    resources = ctx.path(_run_clang(ctx, clang, "-print-resource-dir"))
    ctx.symlink(resources.get_child("include"), "local/include")

    # As inputs of each action, their contents are in its cache key.
    for index, file in enumerate([clang] + _compiler_files(resources)):
        ctx.watch(file)
        ctx.symlink(file, "local/contents/%d" % index)
    ctx.file("local/clang", _WRAPPER.format(clang = clang.replace("'", "'\\''")))
    return {"COMPILER": "local/clang", "COMPILER_VERSION": _run_clang(ctx, clang, "-dumpversion")}

def _stage_for_clangd(ctx, root):
    """Links clang's own headers under fixed names, for a clangd that was installed without them."""
    headers = root.get_child("lib/clang").readdir()[0].get_child("include")
    ctx.symlink(headers, "clangd/include")
    ctx.symlink(headers.get_child("cuda_wrappers/bits"), "clangd/cuda/bits")

def _stage_compiler(ctx, root, platform):
    ctx.symlink(Label(":cpu_note_%s.h" % platform.machine), "cpu_note.h")
    local = ctx.getenv("HERMETIC_CLANG_LOCAL_PATH")
    compiler = _stage_local_clang(ctx, local) if local else {"COMPILER": "bin/clang", "COMPILER_VERSION": locked_version(ctx, root)}
    return compiler | {"MACHINE": platform.machine}

def _stage_clang(ctx, root):
    link_toolchain(ctx, root)
    _stage_for_clangd(ctx, root)
    sanitizers = ctx.getenv("HERMETIC_SANITIZERS_ROOT")
    if sanitizers:
        ctx.symlink(sanitizers + "/resources", "sanitizers")
    return _stage_compiler(ctx, root, host_of(ctx))

def _stage_cross_clang(ctx, sysroot):
    """Lays out the host's clang as if it had been installed with the target's C and C++ libraries."""
    clang = ctx.path(ctx.getenv("HERMETIC_CLANG_ROOT"))
    ctx.symlink(clang.get_child("bin"), "bin")
    for entry in clang.get_child("lib").readdir():
        if entry.basename != "gcc":
            ctx.symlink(entry, "lib/" + entry.basename)
    for part in ("lib/gcc", "sysroot"):
        ctx.symlink(sysroot.get_child(part), part)
    target = target_of(ctx)
    constants = _stage_compiler(ctx, clang, target)
    ctx.file("cross/clang", _CROSS_WRAPPER.format(compiler = constants["COMPILER"], triple = target.conda_triple))
    return constants | {"COMPILER": "cross/clang"}

clang_repository = repository_rule(lambda ctx: stage(ctx, _stage_clang), attrs = ATTRS)
cross_clang_repository = repository_rule(lambda ctx: stage(ctx, _stage_cross_clang), attrs = ATTRS)
