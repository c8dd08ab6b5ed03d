"""The architectures, and what each needs from the code round it. Reading this needs no torch."""

from __future__ import annotations

from typing import NamedTuple


class Architecture(NamedTuple):
    module: str
    """Imported on demand, since timm and transformers each take seconds to load."""
    network: str
    options: str
    fills_pinholes: bool = False
    """Whether shrinking depth fills its smallest holes. The papers' networks keep theirs."""
    frozen_tokens: bool = False
    """Whether its `backbone` is a frozen transformer, which can run in int8 and be cached."""


ARCHITECTURES = {
    "realtime": Architecture(
        "realtime.network", "Realtime", "RealtimeOptions", fills_pinholes=True, frozen_tokens=True
    ),
    "satnet": Architecture("satnet.network", "SATNet", "SATNetOptions"),
    "rgrcm": Architecture("satnet.network", "SATNet", "RGRCMOptions"),
    "rfenet": Architecture("rfenet.network", "RFENet", "RFENetOptions"),
}
