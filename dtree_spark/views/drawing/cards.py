"""What a picture says about each node. With several labels, the colours are those of the first."""

from typing import NamedTuple

import numpy as np

from dtree_spark.views import words
from dtree_spark.views.drawing import colours
from dtree_spark.views.outline import Outline

_MOST_STRIPES = 8


class Card(NamedTuple):
    title: str  # the feature used, or a leaf's answer
    detail: str
    colour: str
    fill: str
    stripes: list[tuple[str, float]]  # the bar: colours and their shares
    flow: list[tuple[str, float]]  # the same for the ribbon that leads in


class Cards:
    """`among` are the nodes whose predicted numbers the colours span."""

    def __init__(self, outline: Outline, among: list[int] | slice = slice(None)) -> None:
        self.outline = outline
        stated = outline.shares if outline.model.is_classifier else outline.answers
        self._answers = stated[:, outline.model.outputs[0]]
        self.low, self.high = float(self._answers[among].min()), float(self._answers[among].max())
        self._present = max(2, int((self._answers[0] > 0).sum()))
        # C4.5 divides rows among branches. Counted whole in each, they would not add up.
        rows = outline.tree.rows
        self._is_divided = outline.model.blends and rows[outline.tree.feature < 0].sum() > rows[0]
        is_plain = not outline.model.settings.get("weightCol") and np.isclose(
            outline.sizes[0], rows[0]
        )
        self.is_weighted = outline.is_weighted and not (self._is_divided and is_plain)

    def rows_text(self, *nodes: int) -> str:
        """The rows of these nodes together."""
        outline = self.outline
        if not self._is_divided:
            return words.count_text(sum(map(outline.tree.rows.item, nodes)), "row")
        size = float(words.weight_text(sum(map(outline.sizes.item, nodes))))
        size = int(size) if size.is_integer() else size
        return f"weight {size:,}" if self.is_weighted else words.count_text(size, "row")

    def card(self, node: int) -> Card:
        outline = self.outline
        answer, is_leaf = outline.prediction_texts[node], outline.is_leaf(node)
        title = answer if is_leaf else outline.names[outline.features[node]]
        rows = self.rows_text(node)
        if not outline.model.is_classifier:
            span = self.high - self.low
            place = (self._answers.item(node, 0) - self.low) / span if span else 0.5
            colour = colours.of_number(place)
            detail = rows if is_leaf else f"{rows} · {'mean ' * (not outline.is_summed)}{answer}"
            fill = colours.mix(colour, 0.4 if is_leaf else 0.2)
            return Card(title, detail, colour, fill, [(colour, max(place, 0.03))], [(colour, 1)])
        shares, choice = self._answers[node], outline.choices[0].item(node)
        share, colour = shares.item(choice), colours.of_class(choice)
        sure = words.percent(share)
        basis = " by weight" * self.is_weighted
        if not is_leaf:
            detail = f"{rows} · {sure} {outline.classes[0][choice]}{basis}"
        else:
            detail = f"{rows} · {sure}{basis}" if basis else f"{sure} of {rows}"
        purity = max(0, (share * self._present - 1) / (self._present - 1))
        fill = colours.mix(colour, (0.08 + 0.34 * purity) if is_leaf else 0.2 * purity)
        stripes = _stripes(shares)
        return Card(title, detail, colour, fill, stripes, stripes)


def _stripes(shares: np.ndarray) -> list[tuple[str, float]]:
    classes, rest = shares.nonzero()[0], []
    if len(classes) > _MOST_STRIPES:
        classes = np.sort(np.argsort(-shares, kind="stable")[:_MOST_STRIPES])
        rest = [(colours.GREY, float(1 - shares[classes].sum()))]
    return [(colours.of_class(each), shares.item(each)) for each in classes.tolist()] + rest
