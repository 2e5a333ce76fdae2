"""The built-in plugins. They use osrbench's public API alone."""
