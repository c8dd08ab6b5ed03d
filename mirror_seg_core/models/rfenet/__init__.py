"""RFENet, the glass paper's network."""
