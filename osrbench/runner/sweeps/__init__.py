"""Many runs from one plan, here or on a cluster."""
