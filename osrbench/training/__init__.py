"""The public trainer: backbones, objectives and the loop."""
