"""MLlib's side of the whole-process rows: what jobs/train.py or predict.py does, on numbers."""

import argparse

from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", help="DATA to train, or MODEL and DATA to score")
    parser.add_argument("--model")
    parser.add_argument("--output")
    for name in ("maxDepth", "maxBins"):
        parser.add_argument(f"--{name}", type=int, default=argparse.SUPPRESS)
    parser.add_argument("--cacheNodeIds", type="True".__eq__, default=False)
    settings = vars(parser.parse_args())
    paths, model, output = map(settings.pop, ("paths", "model", "output"))
    read, data = SparkSession.builder.getOrCreate().read, paths[-1]
    is_text = data.endswith(".csv")
    frame = read.csv(data, header=True, inferSchema=True) if is_text else read.parquet(data)
    if output:
        scored = PipelineModel.load(paths[0]).transform(frame)
        scored.drop("features", "rawPrediction").write.parquet(output)
        return
    features = [name for name in frame.columns if name not in ("label", "target", "customer")]
    assembler = VectorAssembler(inputCols=features, outputCol="features")
    Pipeline(stages=[assembler, DecisionTreeClassifier(**settings)]).fit(frame).save(model)


if __name__ == "__main__":
    main()
