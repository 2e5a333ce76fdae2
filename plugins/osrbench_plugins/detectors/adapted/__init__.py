"""pytorch-ood's detectors: one adapter, the table that drives it, and our repairs."""
