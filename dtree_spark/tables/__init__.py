"""Users' files and catalog tables, read as DataFrames and written back."""
