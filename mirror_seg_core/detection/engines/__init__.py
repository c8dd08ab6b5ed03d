"""Run a checkpoint as fast as this machine allows."""
