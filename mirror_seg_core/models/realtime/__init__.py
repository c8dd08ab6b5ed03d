"""The shipped architecture: a light decoder on frozen DINOv2 features."""
