"""Rule sets in the manner of C5.0: the paths of trees, simplified, selected and voting."""
