"""OpenVINO, imported so that it sends no usage statistics. Always take it from here.

Importing OpenVINO reports to its makers through the `openvino_telemetry` package, and falls back
on a stub that does nothing when that package cannot be imported.
"""

import sys

_TELEMETRY = "openvino_telemetry"

sys.modules.setdefault(_TELEMETRY, None)  # type: ignore[arg-type]
try:
    import openvino
finally:
    if sys.modules[_TELEMETRY] is None:
        del sys.modules[_TELEMETRY]

__all__ = ["openvino"]
