"""The public rules of a kernel workspace. Every other .bzl file is internal."""

load("//toolchains/cc:precompiled_header.bzl", _precompiled_header = "precompiled_header")
load("//toolchains/gpu:gpu_library.bzl", _cpu_library = "cpu_library", _gpu_library = "gpu_library")
load("//toolchains/libraries:vendored.bzl", _vendored_library = "vendored_library")
load("//toolchains/python:bindings.bzl", _ctypes_library = "ctypes_library", _python_extension = "python_extension")
load("//toolchains/python:extension.bzl", _kernel_extension = "kernel_extension")
load("//toolchains/vendor:lazy_library.bzl", _lazy_library = "lazy_library")
load("//toolchains/wheel:wheel.bzl", _kernel_wheel = "kernel_wheel")
load("//toolchains/wheel:wheels.bzl", _kernel_wheels = "kernel_wheels")
load(":repositories.bzl", _kernel_toolchains = "kernel_toolchains")

visibility("public")

# For BUILD files.
cpu_library = _cpu_library
ctypes_library = _ctypes_library
gpu_library = _gpu_library
kernel_extension = _kernel_extension
kernel_wheel = _kernel_wheel
kernel_wheels = _kernel_wheels
lazy_library = _lazy_library
precompiled_header = _precompiled_header
python_extension = _python_extension
vendored_library = _vendored_library

# For the WORKSPACE file.
kernel_toolchains = _kernel_toolchains
