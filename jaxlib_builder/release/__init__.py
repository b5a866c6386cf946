"""Builds a matrix of wheels into one folder that is ready to publish."""
