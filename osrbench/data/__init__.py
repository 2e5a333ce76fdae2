"""From a dataset's name or path to its manifest."""
