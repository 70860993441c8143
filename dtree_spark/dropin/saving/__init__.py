"""MLlib's saved folders, read and written."""
