# The peer's build of one wheel. peer.py writes sources.cmake from Bazel's own compile commands.
cmake_minimum_required(VERSION 3.26)
project(kernels LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
Python_add_library(_kernels MODULE WITH_SOABI)
include(sources.cmake)

if(CMAKE_CUDA_ARCHITECTURES)
  enable_language(CUDA)
  target_link_libraries(_kernels PRIVATE cudart_static rt)
endif()

set_target_properties(_kernels PROPERTIES CXX_STANDARD 17 CUDA_STANDARD 17 CXX_EXTENSIONS OFF)
target_link_libraries(_kernels PRIVATE dl pthread)
target_link_options(
  _kernels PRIVATE -static-libstdc++ -static-libgcc
  "LINKER:--gc-sections,--strip-all"
  "LINKER:--version-script=${WORKSPACE}/toolchains/python/exports.lds"
  "LINKER:--script=${WORKSPACE}/plugins/runtime/startup.lds"
)
install(TARGETS _kernels DESTINATION ${SKBUILD_PROJECT_NAME})
