"""The modules that users reach import this before PySpark, so that its absence is explained."""

from dtree_spark.common.extras import require

require("pyspark", "spark")
