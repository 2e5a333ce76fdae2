"""Boards and suites: their records verified, ranked, and written as tables and a site."""
