"""Cuts grown trees back. Their `stats` are still in the layout of `stats_layout`."""
