"""Collects the operators of an ONNX graph, and names the values between them."""

from typing import Any

import numpy as np

from dtree_spark.common.extras import require

onnx = require("onnx", "onnx")
DOUBLE, INT64 = onnx.TensorProto.DOUBLE, onnx.TensorProto.INT64
_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}  # the first in which a tree holds doubles and sets
_IR_VERSION = 10


class Graph:
    def __init__(self, taken: list[str]) -> None:
        """`taken` are the names of the inputs and the outputs."""
        self.operators: list[Any] = []
        self.constants: list[Any] = []
        self._prefix = "_" * (1 + max(len(name) - len(name.lstrip("_")) for name in taken))

    def add(self, operator: str, *inputs: Any, name: Any = "", **attributes: Any) -> str:
        """Gives the result's name. An input that is no name is a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        name = name or f"{self._prefix}{operator}{len(self.operators)}"
        domain = _ML if operator in ("TreeEnsemble", "LabelEncoder") else ""
        held = {
            key: onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            for key, value in attributes.items()
        }
        self.operators.append(onnx.helper.make_node(operator, names, [name], domain=domain, **held))
        return name

    def model(self, inputs: list[Any], outputs: list[Any], facts: dict[str, str]) -> Any:
        graph = onnx.helper.make_graph(self.operators, "trees", inputs, outputs, self.constants)
        opsets = [onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        model = onnx.helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="dtree-spark"
        )
        onnx.helper.set_model_props(model, facts)
        return model

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name


def describe(name: str, kind: Any, *width: int, meaning: str = "") -> Any:
    """An input or an output, for any number of rows."""
    code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    return onnx.helper.make_tensor_value_info(name, code, ["N", *width], meaning)
