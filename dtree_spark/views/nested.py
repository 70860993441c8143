"""A tree as nested dicts, `{feature: {outcome: subtree or answer}}`, and as the same in JSON."""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from dtree_spark.model.columns import json_value
from dtree_spark.views import words
from dtree_spark.views.outline import EMPTY, Branch, Outline

_INDENTED_DEPTH = 40  # indenting further would make the text grow with the square of the depth
_PRINTABLE_DEPTH = 100  # Python's own repr recurses twice for each level of the tree


class DeepDict(dict[str, Any]):
    """The root of a tree that is too deep for `dict.__repr__`."""

    def __repr__(self) -> str:
        return _write(self, repr, repr, indent=False)


def to_dict(outline: Outline) -> Any:
    """A tree that is a single leaf is just its answer."""
    answers, columns = outline.predictions, outline.model.features
    if outline.is_leaf(0):
        return answers[0]
    path: list[dict[Any, Any]] = [{}]
    root = {columns[outline.features[0]].name: path[0]}
    deepest = 0
    for depth, branch in outline.walk(empty=True):
        key, child = _key(outline, branch), branch.child
        if outline.is_leaf(child):
            path[depth][key] = answers[branch.parent if child == EMPTY else child]
        else:
            path[depth + 1 :] = [{}]
            path[depth][key] = {columns[outline.features[child]].name: path[-1]}
            deepest = max(deepest, depth)
    return DeepDict(root) if deepest > _PRINTABLE_DEPTH else root


def to_json(outline: Outline) -> str:
    """`json.dumps` would refuse a deep tree, and dates or decimals as keys."""
    dumps = json.JSONEncoder(ensure_ascii=False).encode

    @lru_cache(maxsize=4096, typed=True)
    def key_text(key: Any) -> str:
        plain = "is missing" if key is None else json_value(key)
        return dumps(plain if isinstance(plain, str) else dumps(plain))

    def answer_text(answer: Any) -> str:
        return dumps([*map(json_value, answer)] if type(answer) is tuple else json_value(answer))

    return _write(to_dict(outline), key_text, answer_text, indent=True)


def _key(outline: Outline, branch: Branch) -> Any:
    condition = branch.condition
    if not outline.is_multiway(branch.parent) or len(condition.codes) > 1:
        return outline.outcome(condition)
    values = words.category_values(outline.model.features[condition.feature])
    return values[condition.codes[0] - 1] if condition.codes else None


def _write(
    root: Any, key_text: Callable[[Any], str], answer_text: Callable[[Any], str], indent: bool
) -> str:
    if not isinstance(root, dict):
        return answer_text(root)
    parts, waiting = ["{"], [iter(root.items())]

    def line_break() -> str:
        return "\n" + " " * min(len(waiting), _INDENTED_DEPTH) if indent else ""

    comma = "," if indent else ", "
    while waiting:
        for key, value in waiting[-1]:
            parts.append(f"{'' if parts[-1] == '{' else comma}{line_break()}{key_text(key)}: ")
            if isinstance(value, dict):
                parts.append("{")
                waiting.append(iter(value.items()))
                break
            parts.append(answer_text(value))
        else:
            waiting.pop()
            parts.append(line_break() + "}")
    return "".join(parts)
