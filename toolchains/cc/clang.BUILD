load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@jaxlib_builder//toolchains:for_repositories.bzl", "PLATFORMS", "component")
load(":constants.bzl", "COMPILER", "COMPILER_VERSION", "MACHINE")

package(default_visibility = ["@jaxlib_builder//toolchains:rules"])

PLATFORM = PLATFORMS[MACHINE]

ROOT = package_relative_label(":all").workspace_root

GCC = glob(
    ["lib/gcc/*/*"],
    exclude_directories = 0,
)[0]

BEFORE_16 = int(COMPILER_VERSION.partition(".")[0]) < 16

# Without these, clang resolves its own location and reads settings from beside it.
DRIVER_FLAGS = [
    "-no-canonical-prefixes",
    "--target=" + PLATFORM.conda_triple,
] + (["--gcc-toolchain=" + ROOT] if BEFORE_16 else [
    "--no-default-config",
    "--gcc-install-dir=%s/%s" % (ROOT, GCC),
])

# clang 16 and later find the C++ library's headers by themselves.
CXX_LIBRARY_FLAGS = [
    "-stdlib++-isystem%s/%s/include/c++%s" % (ROOT, GCC, folder)
    for folder in ("", "/" + PLATFORM.conda_triple, "/backward")
    if BEFORE_16
]

WRAPPERS = glob([
    "cross/**",
    "local/**",
])

exports_files(["bin/llvm-objcopy"])

config_setting(
    name = "is_sanitized",
    values = {"features": "asan"},
)

# Bazel's feature adds -fsanitize=address, keeps frame pointers and makes each error fatal.
SANITIZER_FLAGS = [
    "-fsanitize=undefined",
    # These two misjudge types and functions that come from another library's C++ runtime.
    "-fno-sanitize=function,vptr",
]

SANITIZER_COMPILE_FLAGS = SANITIZER_FLAGS + [
    "-gline-tables-only",
    "-fno-optimize-sibling-calls",
    "-idirafter%s/sanitizers/include" % ROOT,
]

SANITIZER_LINK_FLAGS = SANITIZER_FLAGS + [
    "-fsanitize-link-c++-runtime",
    "-resource-dir=%s/sanitizers" % ROOT,
]

# Empty unless jaxlib-builder was asked for the sanitizers.
filegroup(
    name = "sanitizer_files",
    srcs = glob([
        "sanitizers/include/sanitizer/*.h",
        "sanitizers/lib/linux/libclang_rt.asan*-%s.a*" % PLATFORM.machine,
    ]),
)

filegroup(
    name = "llvm_libraries",
    srcs = glob([
        "lib/libLLVM.so.*",
        "lib/libclang-cpp.so.*",
        "lib/libgcc_s.so.1",
        "lib/libiconv.so.2",
        "lib/libicudata.so.*",
        "lib/libicuuc.so.*",
        "lib/libstdc++.so.6",
        "lib/libxml2.so.*",
        "lib/libz.so.1",
        "lib/libzstd.so.1",
    ]),
)

filegroup(
    name = "compiler_files",
    srcs = [
        "bin/clang",
        "cpu_note.h",
        ":llvm_libraries",
        ":sanitizer_files",
    ] + WRAPPERS + glob([
        GCC + "/crtbegin.o",  # How clang recognises a GCC installation.
        GCC + "/include/**",
        "lib/clang/*/include/**",
        "sysroot/usr/include/**",
    ]),
)

filegroup(
    name = "linker_files",
    srcs = [
        "bin/clang",
        "bin/ld.lld",
        "bin/lld",
        ":llvm_libraries",
        ":sanitizer_files",
    ] + WRAPPERS + glob([
        GCC + "/*.a",
        GCC + "/*.o",
        "sysroot/lib/ld-linux-%s.so*" % PLATFORM.machine,
        "sysroot/lib64/*.so*",
        "sysroot/usr/lib64/*.a",
        "sysroot/usr/lib64/*.o",
        "sysroot/usr/lib64/*.so",
    ]),
)

filegroup(
    name = "binutils",
    srcs = [
        "bin/llvm-ar",
        "bin/llvm-dwp",
        "bin/llvm-objcopy",
        "bin/llvm-strip",
        ":llvm_libraries",
    ],
)

filegroup(
    name = "all_files",
    srcs = [
        ":binutils",
        ":compiler_files",
        ":linker_files",
    ],
)

cc_toolchain_config(
    name = "config",
    abi_libc_version = "2.28",
    abi_version = "itanium",
    builtin_sysroot = ROOT + "/sysroot",
    compile_flags = DRIVER_FLAGS + [
        "-ffile-compilation-dir=.",
        "-fstack-protector-strong",
        # As fast as hidden, yet a version script can still export a function for ctypes.
        "-fvisibility=protected",
        "-Wall",
        "-include",
        ROOT + "/cpu_note.h",
    ] + select({
        ":is_sanitized": SANITIZER_COMPILE_FLAGS,
        "//conditions:default": [],
    }),
    compiler = "clang",
    cpu = PLATFORM.bazel_cpu,
    # A precompiled header names its sources so. Its own action has declared them.
    cxx_builtin_include_directories = ["/proc/self/cwd"],
    cxx_flags = ["-std=c++17"] + CXX_LIBRARY_FLAGS,
    dbg_compile_flags = ["-g"],
    host_system_name = PLATFORM.triple,
    link_flags = DRIVER_FLAGS + [
        "--ld-path=%s/bin/ld.lld" % ROOT,
        "-fuse-ld=lld",
        # clang would look in usr/lib/../lib64, and the sandbox has no usr/lib.
        "-B%s/sysroot/usr/lib64" % ROOT,
        "-L%s/sysroot/usr/lib64" % ROOT,
        "-static-libgcc",
        "-Wl,-z,noexecstack,-z,relro,-z,now",
    ] + select({
        ":is_sanitized": SANITIZER_LINK_FLAGS,
        "//conditions:default": [],
    }),
    # A static C++ runtime is what lets a wheel load beside any libstdc++.
    link_libs = [
        "-l:libstdc++.a",
        "-Wl,--as-needed",
        "-lm",
        "-lpthread",
    ],
    opt_compile_flags = select({
        ":is_sanitized": ["-O1"],
        "//conditions:default": ["-O3"],
    }) + [
        "-DNDEBUG",
        "-ffunction-sections",
        "-fdata-sections",
    ],
    opt_link_flags = ["-Wl,--gc-sections"],
    supports_start_end_lib = True,
    target_libc = "glibc",
    target_system_name = PLATFORM.triple,
    tool_paths = {
        "ar": "bin/llvm-ar",
        "cpp": "bin/clang-cpp",
        "dwp": "bin/llvm-dwp",
        "gcc": COMPILER,
        "gcov": "bin/llvm-profdata",
        "ld": "bin/ld.lld",
        "llvm-cov": "bin/llvm-cov",
        "nm": "bin/llvm-nm",
        "objcopy": "bin/llvm-objcopy",
        "objdump": "bin/llvm-objdump",
        "strip": "bin/llvm-strip",
    },
    toolchain_identifier = "clang-" + COMPILER_VERSION,
)

cc_toolchain(
    name = "cc_toolchain",
    all_files = ":all_files",
    ar_files = ":binutils",
    as_files = ":compiler_files",
    compiler_files = ":compiler_files",
    dwp_files = ":binutils",
    linker_files = ":linker_files",
    objcopy_files = ":binutils",
    strip_files = ":binutils",
    supports_param_files = True,
    toolchain_config = ":config",
)

component(
    name = "gcc_runtime_component",
    license_files = ["share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"],
    version = GCC.rpartition("/")[2],
)
