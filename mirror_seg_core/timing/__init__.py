"""Measure how fast models and engines run here."""
