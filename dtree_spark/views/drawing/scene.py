"""The part of a tree that a drawing shows, and its words. DOT and SVG both draw this."""

import re
from dataclasses import dataclass, field

import numpy as np

from dtree_spark.common.errors import DTreeError
from dtree_spark.views import boosting, words
from dtree_spark.views.drawing import colours, lettering
from dtree_spark.views.drawing.cards import Card, Cards
from dtree_spark.views.outline import EMPTY, Branch, Outline, subtree_totals

_READABLE_WIDTH = 12  # boxes side by side
_WHOLE_WIDTH = 20  # a tree is not cut to save a few boxes
_READABLE_DEPTH = 10
_MOST_BRANCHES = 12
_MOST_BOXES = 20_000
_MOST_KEYS = 30
_OR_MISSING = " or missing"
_LONG_FRACTION = re.compile(r"(^[<>]=? -?\d+\.0*\d{4})\d{7,}")


@dataclass
class Box:
    node: int  # or EMPTY
    parent: int  # a position among the boxes; -1 for the root
    depth: int
    outcome: list[str]  # the lines on the branch that leads in
    card: Card
    share: float  # of the root's rows
    hint: str = ""  # the whole split, for a tooltip
    note: str = ""  # what was cut off below
    children: list[int] = field(default_factory=list)


@dataclass
class Scene:
    title: str
    subtitle: str
    keys: list[tuple[str, str]]  # the legend's colours and texts
    boxes: list[Box]  # parents first


def heading(outline: Outline) -> str:
    model, kind = outline.whole, words.printable(outline.algorithm.title)
    if not model.is_ensemble:
        return f"{kind} tree"
    text = f"{kind}, tree {outline.index} of {len(model.trees):,}"
    return f"{text}, {boosting.place_text(model, outline.index)}" if outline.is_summed else text


def compose(outline: Outline, max_depth: int | None = None) -> Scene:
    """Without `max_depth`, as many levels and branches as stay readable."""
    if max_depth is not None and max_depth < 0:
        raise DTreeError(f"Cannot draw to depth {max_depth}.", "Give a depth from 0 up.")
    tree, model = outline.tree, outline.model
    leaves = subtree_totals(tree, (tree.feature < 0) + model.empty_leaves(tree)).tolist()
    shown = _choose(
        outline, max_depth, _WHOLE_WIDTH if leaves[0] <= _WHOLE_WIDTH else _READABLE_WIDTH
    )
    nodes = [0, *(way.child for ways, _ in shown.values() for way in ways if way.child != EMPTY)]
    cards, total = Cards(outline, nodes), outline.sizes.item(0) or 1

    def box(node: int, parent: int, outcome: list[str], hint: str) -> Box:
        is_cut = node not in shown and not outline.is_leaf(node)
        note = f"{words.count_text(leaves[node], 'leaf', 'leaves')} below" if is_cut else ""
        depth = boxes[parent].depth + 1 if parent >= 0 else 0
        share = outline.sizes.item(node) / total
        return Box(node, parent, depth, outcome, cards.card(node), share, hint, note)

    def blank(parent: int, outcome: list[str], title: str, detail: str, share: float) -> Box:
        card = Card(title, detail, colours.GREY, "#ffffff", [], [(colours.GREY, 1)])
        return Box(EMPTY, parent, boxes[parent].depth + 1, outcome, card, share)

    boxes: list[Box] = []
    boxes.append(box(0, -1, [], ""))
    for place, parent in enumerate(boxes):
        ways, rest = shown.get(parent.node, ([], []))
        first = len(boxes)
        for _, child, condition in ways:
            lines = _outcome_lines(outline.outcome(condition))
            if child == EMPTY:
                answer = outline.prediction_texts[parent.node]
                boxes.append(blank(place, lines, answer, "no rows", 0))
            else:
                boxes.append(box(child, place, lines, outline.condition_text(condition)))
        if rest:
            stored = [way.child for way in rest if way.child != EMPTY]
            title = words.count_text(len(rest), "more branch", "more branches")
            rows = cards.rows_text(*stored)
            boxes.append(blank(place, [], title, rows, float(outline.sizes[stored].sum()) / total))
        parent.children += range(first, len(boxes))

    depth, drawn = tree.depth, max(each.depth for each in boxes)
    facts = [heading(outline), words.count_text(leaves[0], "leaf", "leaves"), f"depth {depth:,}"]
    if any(each.note for each in boxes):
        facts.append(f"cut at depth {drawn}")
    title = ", ".join(words.printable(label.name) for label in outline.whole.labels)
    return Scene(title, " · ".join(facts), _few_keys(outline, cards, nodes), boxes)


def legend(outline: Outline, cards: Cards) -> list[tuple[str, str]]:
    if not outline.model.is_classifier:
        span = cards.high - cards.low
        return [
            (colours.of_number(place), words.estimate_text(cards.low + place * span, span))
            for place in ((0, 0.5, 1) if span else (0.5,))
        ]
    return [(colours.of_class(at), name) for at, name in enumerate(outline.classes[0])]


def short_outcome(outcome: str) -> str:
    """Under the feature's name, `= sunny` needs no sign. An ellipsis marks digits left off."""
    outcome = _LONG_FRACTION.sub(r"\1…", outcome)
    signs = {"= ": "", "!= ": "not ", "<= ": "≤ ", "is missing": "missing"}
    for sign, short in signs.items():
        if outcome.startswith(sign):
            return short + outcome.removeprefix(sign)
    return outcome


def _few_keys(outline: Outline, cards: Cards, nodes: list[int]) -> list[tuple[str, str]]:
    """Of very many classes, those that the drawn nodes predict and then the commonest."""
    keys = legend(outline, cards)
    if len(keys) <= _MOST_KEYS:
        return keys
    ranks = outline.answers[0, : len(keys)] + np.isin(
        np.arange(len(keys)), outline.choices[0][nodes]
    )
    kept = sorted(np.argsort(-ranks, kind="stable")[:_MOST_KEYS].tolist())
    return [*(keys[at] for at in kept), (colours.GREY, f"and {len(keys) - len(kept):,} more")]


def _outcome_lines(outcome: str) -> list[str]:
    """A long set of values is cut short, but never the words that follow it."""
    text = short_outcome(outcome)
    lines = lettering.wrap(text, ems=12, most_lines=3)
    if not text.endswith(_OR_MISSING) or lines[-1].endswith("missing"):
        return lines
    return [*lettering.wrap(text.removesuffix(_OR_MISSING), 12, 2), _OR_MISSING.strip()]


def _choose(
    outline: Outline, max_depth: int | None, widest: int
) -> dict[int, tuple[list[Branch], list[Branch]]]:
    """For each opened node, the branches that are drawn and those that share one box."""
    shown: dict[int, tuple[list[Branch], list[Branch]]] = {}
    level, width = [0], 1
    for depth in range(_READABLE_DEPTH if max_depth is None else max_depth):
        opened = {node: _branches(outline, node, max_depth is None) for node in level}
        opened = {node: ways for node, ways in opened.items() if ways[0]}
        width += sum(len(ways) + bool(rest) - 1 for ways, rest in opened.values())
        if not opened or (max_depth is None and depth and width > widest):
            break
        if width + len(shown) > _MOST_BOXES:
            raise DTreeError(
                f"A drawing to depth {max_depth} would have over {_MOST_BOXES:,} boxes.",
                f"Give a depth of {depth} or less, or fold and zoom the HTML report.",
                kind="limit",
            )
        shown |= opened
        level = [way.child for ways, _ in opened.values() for way in ways if way.child != EMPTY]
    return shown


def _branches(outline: Outline, node: int, few: bool) -> tuple[list[Branch], list[Branch]]:
    ways = outline.branches(node, empty=True)
    if not few or len(ways) <= _MOST_BRANCHES:
        return ways, []
    stored = [way.child for way in ways if way.child != EMPTY]
    kept = set(sorted(stored, key=lambda child: -outline.tree.weight[child])[: _MOST_BRANCHES - 1])
    return [way for way in ways if way.child in kept], [w for w in ways if w.child not in kept]
