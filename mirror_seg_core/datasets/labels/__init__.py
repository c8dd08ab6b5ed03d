"""The files of labelling tools, and which of a frame's labels count."""
