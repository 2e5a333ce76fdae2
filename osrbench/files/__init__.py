"""A dataset's files: downloads, archives and tables."""
