"""The packages that `osrbench plugin new` copies."""
