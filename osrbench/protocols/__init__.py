"""From a manifest to a task: folds and unknown classes."""
