"""Readers for native code. Nothing here runs what it reads."""
