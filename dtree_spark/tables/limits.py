"""The sizes in which files are read, and those past which they are refused."""

SMALL_BYTES = 8 << 20  # up to here, unpacked, this process reads a table and Spark is not needed
HEAD_BYTES = 1 << 18  # the start of a file, which shows its encoding, separator and header
BLOCK_BYTES = 8 << 20  # parsed at once
PART_BYTES = 64 << 20  # for one task
WHOLE_BYTES = 256 << 20  # what can only be read whole: ARFF, Excel, and one value of JSON
ARROW_BYTES = (2 << 30) - 1  # the most text in one of Arrow's columns
LISTED_FILES = 1000  # a folder of more is left to Spark
CELL_CHARACTERS = 16 << 20
