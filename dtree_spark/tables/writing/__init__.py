"""Writes scored tables."""
