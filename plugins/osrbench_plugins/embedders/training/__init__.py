"""The one trainer. Only these modules import torch, so a cached run never does."""
