"""Presents toolchains, from jaxlib-builder's store or the machine, to Bazel as repositories."""

load("//toolchains/cc:repository.bzl", "clang_repository", "cross_clang_repository")
load("//toolchains/cuda:libraries.bzl", "repository_of", CUDA_LIBRARIES = "LIBRARIES")
load("//toolchains/cuda:repository.bzl", "cuda_library_repository", "cuda_repository")
load("//toolchains/libraries:packages.bzl", "libraries_repository")
load("//toolchains/project:project.bzl", "project_repository")
load("//toolchains/python:repository.bzl", "python_repository")
load("//toolchains/rocm:repository.bzl", "rocm_repository")
load("//toolchains/wheel:stamp.bzl", "stamp_repository")
load(":staging.bzl", "ATTRS", "NAME_IT", "license_in", "link_toolchain", "stage")

visibility("//toolchains/...")

def _stage_toolchain(ctx, root):
    for license, header in ctx.attr.licenses_in_headers.items():
        ctx.file(license, license_in(ctx.read(root.get_child(header))))
    return link_toolchain(ctx, root)

_store_repository = repository_rule(
    implementation = lambda ctx: stage(ctx, _stage_toolchain),
    attrs = ATTRS | {
        "licenses_in_headers": attr.string_dict(
            doc = "Licence files to write, each from the opening comment of a header.",
        ),
    },
)

def _host_repositories():
    clang_repository(
        name = "hermetic_clang",
        root = "HERMETIC_CLANG_ROOT",
        build_file = Label("//toolchains/cc:clang.BUILD"),
    )
    cross_clang_repository(
        name = "hermetic_cross_clang",
        root = "HERMETIC_SYSROOT_ROOT",
        advice = "Choose the platform with jaxlib-builder's --target_cpu.",
        optional_targets = ["cc_toolchain"],
        build_file = Label("//toolchains/cc:clang.BUILD"),
    )
    _store_repository(
        name = "hermetic_xla_ffi",
        root = "HERMETIC_XLA_FFI_ROOT",
        build_file = Label("//toolchains/xla:xla_ffi.BUILD"),
    )
    _store_repository(
        name = "hermetic_mkl",
        root = "HERMETIC_MKL_ROOT",
        optional_targets = ["headers"],
        build_file = Label("//toolchains/mkl:mkl.BUILD"),
    )

def _cuda_repositories():
    cuda_repository(
        name = "hermetic_cuda",
        root = "HERMETIC_CUDA_ROOT",
        settings = ["HERMETIC_CUDA_COMPUTE_CAPABILITIES"],
        optional_targets = ["clang", "cuda_component", "link_stubs", "nvcc", "runtime"],
        build_file = Label("//toolchains/cuda:cuda.BUILD"),
    )
    _store_repository(
        name = "hermetic_cuda_clang",
        root = "HERMETIC_CUDA_CLANG_ROOT",
        build_file = Label("//toolchains/cuda:clang.BUILD"),
    )
    _store_repository(
        name = "hermetic_cuda_math",
        root = "HERMETIC_CUDA_MATH_ROOT",
        optional_targets = ["headers"],
        build_file = Label("//toolchains/cuda:math.BUILD"),
    )
    for library in CUDA_LIBRARIES:
        cuda_library_repository(
            name = repository_of(library),
            root = repository_of(library).upper() + "_ROOT",
            advice = NAME_IT,
            optional_targets = ["library"],
            build_file = Label("//toolchains/cuda:library.BUILD"),
        )

def _rocm_repositories():
    _store_repository(
        name = "hermetic_rocm_device_libs",
        root = "HERMETIC_ROCM_DEVICE_LIBS_ROOT",
        optional_targets = ["bitcode", "rocm_device_libs_component"],
        build_file = Label("//toolchains/rocm:device_libs.BUILD"),
    )
    _store_repository(
        name = "hermetic_hip_clang",
        root = "HERMETIC_HIP_CLANG_ROOT",
        settings = ["TF_ROCM_AMDGPU_TARGETS"],
        optional_targets = ["clang"],
        build_file = Label("//toolchains/rocm:clang.BUILD"),
    )
    rocm_repository(
        name = "local_rocm",
        root = "ROCM_PATH",
        optional_targets = ["headers", "math_header_files", "math_headers"],
        build_file = Label("//toolchains/rocm:rocm.BUILD"),
    )

def _library_repositories():
    libraries_repository(
        name = "libraries",
        root = "KERNEL_LIBRARIES_ROOT",
        advice = "Name the library under [tool.jaxlib-builder.libraries], and run jaxlib-builder.",
        build_file = Label("//toolchains/libraries:libraries.BUILD"),
    )
    libraries_repository(
        name = "hermetic_openmp",
        root = "KERNEL_OPENMP_ROOT",
        advice = NAME_IT,
        optional_targets = ["llvm-openmp"],
        build_file = Label("//toolchains/libraries:libraries.BUILD"),
    )
    for library, target in {"abseil": "abseil", "eigen": "eigen", "numpy": "headers"}.items():
        _store_repository(
            name = "hermetic_" + library,
            root = "HERMETIC_%s_ROOT" % library.upper(),
            optional_targets = [target],
            build_file = Label("//toolchains/libraries:%s.BUILD" % library),
        )

def _wheel_repositories():
    python_repository(
        name = "hermetic_python",
        root = "HERMETIC_PYTHON_ROOT",
        advice = NAME_IT,
        settings = ["HERMETIC_PYTHON_VERSION"],
        optional_targets = ["headers", "interpreter", "parser_files", "python_component"],
        build_file = Label("//toolchains/python:python.BUILD"),
    )
    _store_repository(
        name = "hermetic_nanobind",
        root = "HERMETIC_NANOBIND_ROOT",
        advice = NAME_IT,
        optional_targets = ["nanobind"],
        licenses_in_headers = {
            "LICENSE.robin_map": "site-packages/nanobind/ext/robin_map/include/tsl/robin_map.h",
        },
        build_file = Label("//toolchains/python:nanobind.BUILD"),
    )
    _store_repository(
        name = "hermetic_pybind11",
        root = "HERMETIC_PYBIND11_ROOT",
        advice = NAME_IT,
        optional_targets = ["pybind11"],
        build_file = Label("//toolchains/python:pybind11.BUILD"),
    )
    project_repository(
        name = "kernel_project",
        root = "KERNEL_PROJECT_ROOT",
        build_file = Label("//toolchains/project:project.BUILD"),
    )
    _store_repository(
        name = "hermetic_packer",
        root = "HERMETIC_PACKER_ROOT",
        build_file = Label("//toolchains/wheel:packer.BUILD"),
    )
    stamp_repository(name = "wheel_stamp")

# buildifier: disable=unnamed-macro
def kernel_toolchains():
    """Declares the toolchain repositories. Bazel opens only those that a build uses."""
    _host_repositories()
    _cuda_repositories()
    _rocm_repositories()
    _library_repositories()
    _wheel_repositories()
