"""Parses and types text files and workbooks."""
