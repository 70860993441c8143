"""Each parameter, declared once, and a record for each algorithm, criterion and pruning method."""
