"""Turns committed lock files into toolchains in a per-user store."""
