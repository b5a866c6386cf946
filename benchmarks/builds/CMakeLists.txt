# The peer's build of one wheel. project.py writes sources.cmake from Bazel's own compile commands.
cmake_minimum_required(VERSION 3.26)
project(kernels LANGUAGES CXX)

get_filename_component(WORKSPACE .. ABSOLUTE)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Only the binding sees Python's headers, so ccache serves all other objects to every Python.
if(NANOBIND)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  # One source at -Os compiles sooner than the library that nanobind_add_module builds.
  Python_add_library(_kernels MODULE WITH_SOABI ../binding.cc ${NANOBIND}/src/nb_combined.cpp)
  target_include_directories(
    _kernels SYSTEM PRIVATE ${NANOBIND}/include ${NANOBIND}/ext/robin_map/include
  )
  target_compile_definitions(_kernels PRIVATE NB_COMPACT_ASSERTIONS)
  target_compile_options(_kernels PRIVATE -Os -fno-strict-aliasing -fvisibility=hidden)
else()
  add_library(_kernels MODULE)
endif()

function(add_objects name)
  cmake_parse_arguments(THE "PRECOMPILED" "" "SOURCES;INCLUDES;OPTIONS" ${ARGN})
  add_library(${name} OBJECT ${THE_SOURCES})
  target_include_directories(${name} PRIVATE ${WORKSPACE})
  target_include_directories(${name} SYSTEM PRIVATE ${THE_INCLUDES})
  target_compile_options(${name} PRIVATE ${THE_OPTIONS})
  if(THE_PRECOMPILED)
    target_precompile_headers(${name} REUSE_FROM precompiled)
  endif()
  target_link_libraries(_kernels PRIVATE ${name})
endfunction()

# A target of its own has the same command in both projects, so ccache serves the second.
function(precompile header)
  file(CONFIGURE OUTPUT empty.cc CONTENT "")
  add_objects(precompiled SOURCES ${CMAKE_BINARY_DIR}/empty.cc ${ARGN})
  target_precompile_headers(precompiled PRIVATE ${header})
  target_compile_options(precompiled PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endfunction()

if(ARCHITECTURES)
  # CMake's own trial compiles need only one architecture.
  list(GET ARCHITECTURES 0 CMAKE_CUDA_ARCHITECTURES)
  enable_language(CUDA)
  set(CMAKE_CUDA_ARCHITECTURES ${ARCHITECTURES})
  string(APPEND CMAKE_CUDA_FLAGS " --threads=0 --extended-lambda --expt-relaxed-constexpr")
  target_link_libraries(_kernels PRIVATE cudart_static rt)
endif()

include(sources.cmake)

target_link_libraries(_kernels PRIVATE dl pthread)
target_link_options(
  _kernels PRIVATE
  "LINKER:--gc-sections,--strip-all"
  "LINKER:--version-script=${WORKSPACE}/exports.lds"
  "LINKER:--script=${WORKSPACE}/plugins/runtime/startup.lds"
)
install(TARGETS _kernels DESTINATION ${SKBUILD_PROJECT_NAME})
