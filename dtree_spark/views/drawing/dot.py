"""A tree in Graphviz's DOT language."""

import itertools
from html import escape

from dtree_spark.views.drawing import colours, lettering
from dtree_spark.views.drawing.scene import Box, Scene
from dtree_spark.views.outline import EMPTY

_TABLE = 'table border="0" cellspacing="0"'
_KEYS_IN_A_ROW = 6


def to_dot(scene: Scene) -> str:
    cells = (
        f'<td bgcolor="{colour}" width="12"></td><td>{_text(name)}  </td>'
        for colour, name in scene.keys
    )
    rows = itertools.batched(cells, _KEYS_IN_A_ROW, strict=False)
    keys = "".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    lines = [
        "digraph tree {",
        f'graph [ordering=out, fontname="Helvetica", fontsize=12, labelloc=t, label=<<{_TABLE}>'
        f"<tr><td><b>{_text(scene.title)}</b></td></tr><tr><td>{_text(scene.subtitle)}</td></tr>"
        f"<tr><td><{_TABLE}>{keys}</table></td></tr></table>>];",
        'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=11, margin=0.08];',
        f'edge [arrowhead=none, color="{colours.GREY}", fontname="Helvetica", fontsize=11];',
    ]
    for place, box in enumerate(scene.boxes):
        style = ', style="rounded,dashed"' if box.node == EMPTY or box.note else ""
        paint = f'color="{box.card.colour}", fillcolor="{box.card.fill}"{style}'
        lines.append(f"n{place} [label=<{_label(box)}>, {paint}];")
        if box.parent >= 0:
            label = "<br/>".join(f" {_text(line)} " for line in box.outcome) or " "
            pen = f"{1 + 9 * box.share:.1f}"
            lines.append(f"n{box.parent} -> n{place} [label=<{label}>, penwidth={pen}];")
    return "\n".join([*lines, "}\n"])


def _label(box: Box) -> str:
    """Sized here, since Graphviz measures with whatever fonts its own machine has."""
    card = box.card
    width = round(max(60, 14 * lettering.width(card.title), 11 * lettering.width(card.detail)))
    cells = [f'<font point-size="13"><b>{_text(card.title)}</b></font>', _text(card.detail)]
    rest = 1 - sum(share for _, share in card.stripes)
    bar = "".join(
        f'<td bgcolor="{colour}" width="{round(width * share)}" height="6"></td>'
        for colour, share in [*card.stripes, ("#e8eaed", rest)]
        if round(width * share)
    )
    cells += [f'<{_TABLE} cellpadding="0"><tr>{bar}</tr></table>'] * bool(card.stripes)
    cells += [f"<i>{box.note}</i>"] * bool(box.note)
    rows = "".join(f'<tr><td width="{width}">{cell}</td></tr>' for cell in cells)
    return f"<{_TABLE}>{rows}</table>"


def _text(text: str) -> str:
    """Graphviz expands \\N and its like even in HTML labels, and rejects an empty element."""
    return escape(text, quote=False).replace("\\", "\\\\").replace("]", "&#93;") or " "
