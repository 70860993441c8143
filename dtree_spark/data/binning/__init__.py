"""From a sample to bins, and from rows to blocks of bin codes."""
