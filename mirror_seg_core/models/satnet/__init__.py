"""SATNet, and the mirror paper's network on top of it."""
