"""The sources of features, behind one interface."""
