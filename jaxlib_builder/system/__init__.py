"""Files, processes, git and the limits of this machine."""
