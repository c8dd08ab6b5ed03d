"""Generated rooms with mirrors and look-alikes. Rendering needs the `synth` extra."""

from pathlib import Path

FURNITURE = Path("/usr/share/sweethome3d/furniture")
"""Where Debian and Ubuntu install Sweet Home 3D's catalogues."""
