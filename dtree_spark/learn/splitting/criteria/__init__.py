"""A criterion is one unit: the statistics that a row adds, a split's gain and a leaf's value."""
