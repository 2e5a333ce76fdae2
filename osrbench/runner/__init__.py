"""The pipeline, from a request to its records."""
