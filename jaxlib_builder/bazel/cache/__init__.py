"""Disk caches, remote caches and remote executors."""
