"""Built-in detectors. Heavy libraries are imported where used, to keep listing quick."""
