"""Records why each action of a build ran, for the `explain` command."""
