"""Runs exports in other people's programs. Each gives the predictions and the probabilities."""

import contextlib
import datetime as dt
import os
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import onnx
import pyarrow as pa
import pytest
from onnx.reference import ReferenceEvaluator

# Each answers pickled requests until its input ends.
_SERVING = """
import pickle, sys
while sys.stdin.buffer.peek(1):
    try:
        answer = run(*pickle.load(sys.stdin.buffer))
    except Exception as error:
        answer = RuntimeError(f"{error!r} {getattr(error, 'stackTraceElements', '')}"[:900])
    pickle.dump(answer, sys.stdout.buffer)
    sys.stdout.flush()
"""
_ONNXRUNTIME = """
import onnxruntime
def run(model, inputs):
    return onnxruntime.InferenceSession(model).run(None, inputs)
"""
_JPMML = """
from jpmml_evaluator import make_evaluator
def run(document, rows):
    evaluator = make_evaluator(document, backend="jpype")
    return [evaluator.evaluate(row) for row in rows]
"""


@contextlib.contextmanager
def _process(python, script):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, "-I", "-c", script + _SERVING], **pipes) as process:

        def ask(*request):
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            if isinstance(answer := pickle.load(process.stdout), Exception):
                raise answer
            return answer

        yield ask


def onnx_inputs(graph, rows):
    def encode(values):
        if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
            return np.array(values.fill_null("").to_pylist(), object)
        if pa.types.is_temporal(values.type):
            values = values.cast(pa.int32() if pa.types.is_date(values.type) else pa.int64())
        return np.array([np.nan if each is None else float(each) for each in values.to_pylist()])

    return {each.name: encode(rows[each.name])[:, None] for each in graph.graph.input}


def _in_onnx(run, predictor, rows):
    onnx.checker.check_model(graph := predictor.to_onnx(), full_check=True)
    return run(graph, onnx_inputs(graph, rows))


@contextlib.contextmanager
def reference():
    yield lambda *given: _in_onnx(lambda g, i: ReferenceEvaluator(g).run(None, i), *given)


@contextlib.contextmanager
def onnxruntime():
    """It has no build for this Python, so it runs in another."""
    if not (python := os.environ.get("DTREE_ONNXRUNTIME_PYTHON")):
        pytest.skip("needs a Python with onnxruntime, named in DTREE_ONNXRUNTIME_PYTHON")
    with _process(python, _ONNXRUNTIME) as ask:
        yield lambda *given: _in_onnx(lambda g, i: ask(g.SerializeToString(), i), *given)


def _for_java(value):
    if isinstance(value, dt.datetime):
        return (
            (value.astimezone(dt.UTC) if value.tzinfo else value).replace(tzinfo=None).isoformat()
        )
    return str(value) if isinstance(value, dt.date | Decimal) else value


@contextlib.contextmanager
def jpmml():
    with _process(sys.executable, _JPMML) as ask:

        def run(predictor, rows, **options):
            given = [{k: _for_java(v) for k, v in row.items()} for row in rows.to_pylist()]
            found = ask(predictor.to_pmml(**options).encode(), given)
            names = [name for name in found[0] if name.startswith("probability(")]
            shares = np.array([[row[name] for name in names] for row in found])
            return [np.array([row["prediction"] for row in found]), shares][: 1 + bool(names)]

        yield run
