"""Fit a plane to each flagged region from the depth round it."""
