"""The split search, from a node's histogram to its best split."""
