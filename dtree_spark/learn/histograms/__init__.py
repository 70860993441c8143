"""Label statistics by node, feature and bin."""
