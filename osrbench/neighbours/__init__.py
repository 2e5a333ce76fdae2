"""Exact Euclidean neighbour search, and the votes of the neighbours."""
