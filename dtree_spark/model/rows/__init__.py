"""Users' tables, rows and vectors, as the cells that trees split on."""
