"""Find mirrors and glass in one frame. Nothing here keeps state."""
