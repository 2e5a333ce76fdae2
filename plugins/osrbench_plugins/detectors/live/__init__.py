"""Detectors that run the network again, for its gradients or its inner layers."""
