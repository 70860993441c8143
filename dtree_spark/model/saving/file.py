"""The model file: one JSON document, with each tree's arrays compressed. See docs/model-file.md."""

import base64
import json
import math
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np

from dtree_spark.common import limits
from dtree_spark.common.errors import ModelFileError
from dtree_spark.common.threads import in_threads, local_cores
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.saving.checks import check_model, check_shape
from dtree_spark.model.saving.migration import migrate
from dtree_spark.model.tree import NODE_ARRAYS, WIDE_ARRAYS, Tree, breadth_first_links

FORMAT = "dtree-spark"
VERSION = 2
# The links follow from the counts, so no file can hold a cycle.
_STORED = {name: kind for name, (kind, _) in NODE_ARRAYS.items() if not name.startswith("first_")}
_STORED |= {"listed": np.int32, "listed_branch": np.int32}
_PLAIN = ("algorithm", "vector", "settings", "training")


def dumps(model: Model) -> bytes:
    """The same model always gives the same bytes."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        **{name: getattr(model, name) for name in _PLAIN},
        "aggregation": asdict(model.aggregation),
        "decision": asdict(model.decision),
        "labels": [column.to_json() for column in model.labels],
        "features": [column.to_json() for column in model.features],
        "trees": in_threads(_pack, model.trees, local_cores()),
    }
    return _laid_out(document | {"checksum": _checksum(document)}).encode()


def loads(content: bytes, source: str) -> Model:
    """Read a model, trusting nothing in it. `source` names it in messages."""
    try:
        document = json.loads(content)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError("it holds something else")
        if document["version"] > VERSION:
            raise ModelFileError(
                f"{source} has format version {document['version']}, and this release reads up to "
                f"{VERSION}.",
                "Upgrade dtree-spark.",
            )
        if document.pop("checksum") != _checksum(document):
            raise ValueError("it has changed since it was saved")
        return _model(migrate(document))
    except ModelFileError:
        raise
    except json.JSONDecodeError, UnicodeDecodeError, RecursionError:
        reason = "it is cut short, or is not JSON"
    except (ValueError, zlib.error) as error:
        reason = str(error)
    except LookupError, TypeError, AttributeError, ArithmeticError:
        reason = "a part of it is absent or malformed"
    raise ModelFileError(
        f"{source} is not a whole dtree-spark model: {reason}.",
        "Restore it from a copy, or train and save the model again.",
    )


def _model(document: dict[str, Any]) -> Model:
    shapes = list(map(_shapes, document["trees"]))
    size = sum(_size(name, shape) for tree in shapes for name, shape in tree.items())
    if size > limits.MODEL_BYTES:
        raise ValueError(f"its trees would take over {limits.MODEL_BYTES >> 30} GB of memory")
    packed = list(zip(document["trees"], shapes, strict=True))
    model = Model(
        features=tuple(map(Column.from_json, document["features"])),
        labels=tuple(map(Column.from_json, document["labels"])),
        trees=tuple(in_threads(lambda tree: _unpack(*tree), packed, local_cores())),
        aggregation=Aggregation(**_as_tuples(document["aggregation"])),
        decision=Decision(**_as_tuples(document["decision"])),
        **{name: document[name] for name in _PLAIN},
    )
    check_model(model)
    return model


def _as_tuples(part: Any) -> Any:
    if isinstance(part, dict):
        return {name: _as_tuples(value) for name, value in part.items()}
    if isinstance(part, list):
        return tuple(_as_tuples(each) if isinstance(each, list) else float(each) for each in part)
    return part


def _pack(tree: Tree) -> dict[str, Any]:
    arrays = (getattr(tree, name).astype(_disk_type(name), copy=False) for name in _STORED)
    packed = zlib.compress(b"".join(array.tobytes() for array in arrays), 1)
    widths = [getattr(tree, name).shape[1] for name in WIDE_ARRAYS]
    sizes = {"nodes": len(tree), "listed": len(tree.listed), "widths": widths}
    return sizes | {"arrays": base64.b64encode(packed).decode()}


def _shapes(packed: dict[str, Any]) -> dict[str, tuple[int, ...]]:
    nodes, listed, widths = packed["nodes"], packed["listed"], packed["widths"]
    if any(type(size) is not int or size < 0 for size in (nodes, listed, *widths)) or not nodes:
        raise ValueError("a tree has an impossible size")
    special: dict[str, tuple[int, ...]] = {"listed": (listed,), "listed_branch": (listed,)}
    special |= {name: (nodes, width) for name, width in zip(WIDE_ARRAYS, widths, strict=True)}
    return {name: special.get(name, (nodes,)) for name in _STORED}


def _unpack(packed: dict[str, Any], shapes: dict[str, tuple[int, ...]]) -> Tree:
    size = sum(_size(name, shape) for name, shape in shapes.items())
    inflater = zlib.decompressobj()
    content = inflater.decompress(base64.b64decode(packed["arrays"], validate=True), size + 1)
    if len(content) != size or not inflater.eof:
        raise ValueError("a tree's arrays have the wrong length")
    arrays: dict[str, np.ndarray] = {}
    start = 0
    for name, shape in shapes.items():
        stored = np.frombuffer(content, _disk_type(name), math.prod(shape), start)
        arrays[name] = stored.astype(_STORED[name]).reshape(shape)
        start += stored.nbytes
    tree = Tree(**arrays, **breadth_first_links(arrays["child_count"], arrays["listed_count"]))
    check_shape(tree)
    return tree


def _disk_type(name: str) -> np.dtype:
    return np.dtype(np.uint8 if _STORED[name] is np.bool_ else _STORED[name]).newbyteorder("<")


def _size(name: str, shape: tuple[int, ...]) -> int:
    return math.prod(shape) * _disk_type(name).itemsize


def _checksum(document: dict[str, Any]) -> int:
    """Of the content and not of its layout, so that reformatting the JSON is harmless."""
    checksum = 0
    for part in (document | {"trees": None}, *document["trees"]):
        checksum = zlib.crc32(json.dumps(part).encode(), checksum)
    return checksum


def _laid_out(document: dict[str, Any]) -> str:
    """One line for each key, column and tree."""

    def line(value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)

    def entry(name: str, value: Any) -> str:
        if name in ("labels", "features", "trees"):
            return f' "{name}": [\n  ' + ",\n  ".join(map(line, value)) + "\n ]"
        return f' "{name}": {line(value)}'

    return "{\n" + ",\n".join(entry(*item) for item in document.items()) + "\n}\n"
