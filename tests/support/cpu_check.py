"""A program that prints the instruction sets that a build requires, and those that are missing."""

CPU_CHECK = """
#include <stdio.h>
#include "plugins/runtime/startup.cc"
extern "C" const Initializer jaxlib_builder_initializers[1] = {};
extern "C" const Initializer jaxlib_builder_initializers_end[1] = {};
JAXLIB_BUILDER_ANY_CPU int main() {
  jaxlib_builder::CpuFeatures features;
  jaxlib_builder::CheckCpu(features);
  printf("[\\"%s\\", \\"%s\\"]", features.required, features.missing);
}
"""
