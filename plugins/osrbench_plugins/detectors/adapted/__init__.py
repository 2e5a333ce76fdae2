"""The former names of the entry points."""
