"""Layers and frozen networks that several architectures share."""
