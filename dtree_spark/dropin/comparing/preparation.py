"""The indexing, filling and assembling without which MLlib cannot read a table."""

from typing import Any, NamedTuple

from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame, functions

from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.spark.dataframes import schema

_HUGE = 1e150  # stands in for an infinity, which MLlib refuses; its square is still a double


class Preparation(NamedTuple):
    """`model` is any of ours for the table: it says which columns are used, and as what."""

    model: Model
    weight: str | None
    fills: dict[str, Any]
    indexer: Any  # of the categorical features, if there are any
    labeller: Any  # if the label has classes

    @staticmethod
    def fit(train: DataFrame, model: Model, weight: str | None) -> Preparation:
        """Does only what this table needs, since its time is counted."""
        plain = _plain(train, model, weight)
        places = list(enumerate(() if model.vector else model.features))
        texts = [f"f{place}" for place, column in places if column.categories is not None]
        gaps = [
            f"f{p}" for p, column in places if column.categories is None and column.missing_share
        ]
        means = plain.selectExpr(*(f"avg({name})" for name in gaps)).collect()[0] if gaps else ()
        indexer = StringIndexer(
            inputCols=texts, outputCols=[f"i{name}" for name in texts], handleInvalid="keep"
        )
        labeller = StringIndexer(inputCol="truth", outputCol="label")
        return Preparation(
            model,
            weight,
            {name: mean or 0.0 for name, mean in zip(gaps, means, strict=True)},
            indexer.fit(plain) if texts else None,
            labeller.fit(plain) if model.is_classifier else None,
        )

    @property
    def classes(self) -> list[str]:
        """The label's values as text, in the order of MLlib's numbers for them."""
        return self.labeller.labelsArray[0]

    @property
    def most_categories(self) -> int:
        if self.indexer:
            return max(map(len, self.indexer.labelsArray)) + 1  # one for the missing and unseen
        return max(len(column.categories or ()) for column in self.model.features)

    def training(self, frame: DataFrame) -> DataFrame:
        frame = self.assemble(frame, keep=False)
        if self.labeller:
            return self.labeller.transform(frame)
        return frame.withColumnRenamed("truth", "label")

    def assemble(self, frame: DataFrame, keep: bool) -> DataFrame:
        """`features`, `truth` and `weight`; with `keep`, also the frame's own as c0, c1, ..."""
        frame = _plain(frame, self.model, self.weight)
        kept = [name for name in frame.columns if name[0] == "c"] * keep
        if self.model.vector:
            frame = frame.withMetadata("features", _attributes(self.model.features))
        else:
            frame = frame.fillna(self.fills) if self.fills else frame
            frame = self.indexer.transform(frame) if self.indexer else frame
            inputs = [
                f"f{place}" if column.categories is None else f"if{place}"
                for place, column in enumerate(self.model.features)
            ]
            assembler = VectorAssembler(
                inputCols=inputs, outputCol="features", handleInvalid="keep"
            )
            frame = assembler.transform(frame)
        return frame.select("features", "truth", "weight", *kept)


def _plain(frame: DataFrame, model: Model, weight: str | None) -> DataFrame:
    """Adds the features as doubles or text under plain names, for names that MLlib would parse."""
    renamed, names = schema.by_position(frame)

    def plain(column: Column) -> str:
        name = names[column.name]
        if column.categories is not None:
            text = f"CAST({name} AS string)"
            return f"IF(isnan({name}), NULL, {text})" if _is_float(column) else text
        number = schema.as_double(column, name)
        if not _is_float(column):
            return number
        return f"IF(abs({number}) <= {_HUGE}D, {number}, nanvl(signum({number}) * {_HUGE}D, NULL))"

    added = [f"{plain(model.labels[0])} AS truth"]
    added.append(f"CAST({names[weight] if weight else 1} AS double) AS weight")
    if not model.vector:
        features = (f"{plain(column)} AS f{place}" for place, column in enumerate(model.features))
        return renamed.selectExpr("*", *added, *features).where("truth IS NOT NULL")
    vector = functions.col(names[model.vector])
    if dict(frame.dtypes)[model.vector] != "vector":
        vector = array_to_vector(vector)
    plain_frame = renamed.selectExpr("*", *added).withColumn("features", vector)
    return plain_frame.where("truth IS NOT NULL")


def _is_float(column: Column) -> bool:
    return column.type in ("float", "double")


def _attributes(features: tuple[Column, ...]) -> dict[str, Any]:
    nominal = [
        {"idx": index, "num_vals": len(column.categories)}
        for index, column in enumerate(features)
        if column.categories
    ]
    attributes = {"attrs": {"nominal": nominal}} if nominal else {}
    return {"ml_attr": {"num_attrs": len(features)} | attributes}
