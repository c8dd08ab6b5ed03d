"""The memory of surfaces: association, evidence and poses."""
