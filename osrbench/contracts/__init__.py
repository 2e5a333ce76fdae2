"""What a dataset, an embedder and a detector must provide."""
