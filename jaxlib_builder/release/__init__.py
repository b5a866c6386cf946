"""Builds a matrix of Pythons and accelerators, and writes one folder that is ready to upload."""
