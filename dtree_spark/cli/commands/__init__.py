"""Each module has a class `Options`, and a function `run` that returns the text to print."""
