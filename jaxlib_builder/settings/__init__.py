"""The inputs of a plan: what the user asked for, and the machine that they asked on."""
