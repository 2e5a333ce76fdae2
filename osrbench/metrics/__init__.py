"""From a scores table to figures with intervals."""
