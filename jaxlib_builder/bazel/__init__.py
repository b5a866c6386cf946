"""Configures Bazel, runs it, and reads what it reports."""
