"""From files to a manifest: downloads, tables, images and users' own data."""
