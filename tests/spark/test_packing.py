import pyarrow as pa

from dtree_spark.spark.dataframes import schema
from dtree_spark.spark.dataframes.packing import ColumnPacker

TYPES = ["string", "double", "string", "bigint", "boolean", "double", "bigint", "string", "int"]
ROWS = [
    ("ab", 1.5, "", 2**62 + 1, True, None, None, None, 1),
    (None, None, None, None, None, None, None, None, None),
    ("", -0.25, "\0é好", -1, False, 3.0, 4, "a,b", 2),
]


def test_columns_come_back_as_they_were_from_fewer(spark):
    fields = [(f"c{place}", kind) for place, kind in enumerate(TYPES)]
    frame = spark.createDataFrame(ROWS, ", ".join(map(" ".join, fields)))
    packer = ColumnPacker.of(fields)
    crossed = schema.select(frame, packer.sql).toArrow()
    assert crossed.num_columns == 6
    for first in range(len(ROWS) + 1):  # a slice of a batch starts within its buffers
        arrays = packer.unpack([column.combine_chunks()[first:] for column in crossed.columns])
        pa.table(arrays, frame.columns).validate(full=True)
        assert list(zip(*(array.to_pylist() for array in arrays), strict=True)) == ROWS[first:]
