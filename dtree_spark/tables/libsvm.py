"""LIBSVM files. Their indexes start at 1 or, as scikit-learn writes them by default, at 0."""

import re

lazy from pyspark.ml.linalg import VectorUDT
lazy from pyspark.sql import DataFrame, SparkSession, functions, types

from dtree_spark.common.errors import CELL, DTreeError
from dtree_spark.data.roles import check_width
from dtree_spark.model.model import Model
from dtree_spark.spark.dataframes import sql
from dtree_spark.tables import limits
from dtree_spark.tables.files import File

# The names tell a model's origin, since a file to be scored need not hold any index 0.
_NAME_FROM_ZERO = "index {}"
_LINE = DTreeError(
    f"A LIBSVM line reads '{CELL}'.", "Write it as `label index:value ...`, with rising indexes."
)


def read(spark: SparkSession, first: File, addresses: list[str], model: Model | None) -> DataFrame:
    from_zero = bool(re.search(rb"(?m)^[^#\s]+ +0:", first.head(limits.SAMPLE_BYTES)))
    width = None
    if model and model.vector:  # the file may use neither the first features nor the last
        width, trained_from_zero = len(model.features), _is_from_zero(model)
        if from_zero and not trained_from_zero:
            raise DTreeError(
                f"{first.name} numbers its features from 0, and the model was not trained on such "
                "a file.",
                "Number them from 1: in scikit-learn, with zero_based=False.",
            )
        from_zero = trained_from_zero
    if from_zero:
        return _read_from_zero(spark, addresses, width)
    reader = spark.read.format("libsvm")
    return (reader.option("numFeatures", width) if width else reader).load(addresses)


def _is_from_zero(model: Model) -> bool:
    return model.features[0].name == _NAME_FROM_ZERO.format(0)


def _read_from_zero(spark: SparkSession, addresses: list[str], width: int | None) -> DataFrame:
    """Spark's own reader refuses these."""

    def parsed(part: int, kind: str) -> str:
        return f"transform(pairs, pair -> try_cast(get(split(pair, ':', 2), {part}) AS {kind}))"

    lines = spark.read.text(addresses).selectExpr("trim(substring_index(value, '#', 1)) AS line")
    words = lines.where("line != ''").selectExpr("line", "split(line, ' +') AS words")
    pairs = words.selectExpr(
        "line", "try_cast(words[0] AS double) AS label", "slice(words, 2, size(words)) AS pairs"
    )
    rows = pairs.selectExpr(
        "line", "label", f"{parsed(0, 'int')} AS indices", f"{parsed(1, 'double')} AS values"
    )
    if width is None:
        width = 1 + (rows.selectExpr("max(array_max(indices))").collect()[0][0] or 0)
        check_width(width)
    is_sound = (
        "label IS NOT NULL AND NOT exists(values, value -> value IS NULL) "
        "AND forall(indices, index -> coalesce(index >= 0, false)) "
        "AND indices = array_distinct(sort_array(indices))"
    )
    problem = f"A LIBSVM line reads '{CELL}', but the model has {width} features."
    too_high = DTreeError(problem, "Drop the others.")
    # JSON is the one way in SQL to a sparse vector.
    vector = f"named_struct('type', 0, 'size', {width}, 'indices', indices, 'values', values)"
    written = (
        f"CASE WHEN NOT ({is_sound}) THEN {sql.failure(_LINE, 'line')} "
        f"WHEN array_max(indices) >= {width} THEN {sql.failure(too_high, 'line')} "
        f"ELSE to_json(array({vector})) END"
    )
    features = functions.from_json(functions.expr(written), types.ArrayType(VectorUDT()))[0]
    names = [{"idx": index, "name": _NAME_FROM_ZERO.format(index)} for index in range(width)]
    attributes = {"ml_attr": {"num_attrs": width, "attrs": {"numeric": names}}}
    label = functions.expr(f"coalesce(label, {sql.failure(_LINE, 'line')})")
    return rows.select(label.alias("label"), features.alias("features", metadata=attributes))
