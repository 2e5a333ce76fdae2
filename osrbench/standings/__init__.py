"""Leaderboards: records ranked, summed up, and written as tables and a site."""
