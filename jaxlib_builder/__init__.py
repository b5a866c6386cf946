"""Builds JAX kernel wheels under one set of Bazel options.

The public interface is the command line and the Bazel rules. These modules are internal.
"""

__version__ = "0.1.0"
