"""A tree as an SVG picture: cards joined by ribbons whose width is the rows that flow there."""

from html import escape

import numpy as np

from dtree_spark.views.drawing import colours, lettering
from dtree_spark.views.drawing.scene import Box, Scene
from dtree_spark.views.outline import EMPTY

FONTS = "Helvetica, Arial, 'Liberation Sans', 'Noto Sans CJK SC', 'Microsoft YaHei', sans-serif"
_TITLE, _SMALL = 14, 11  # font sizes
_LINE, _CARD_HEIGHT, _PADDING, _GAP, _MARGIN = 14, 56, 10, 14, 24
_RIBBON_WIDTH, _RIBBON_DROP = 56, 52


def to_svg(scene: Scene) -> str:
    boxes = scene.boxes
    widths = [_card_width(box) for box in boxes]
    rooms = [max(width, _label_width(box)) for width, box in zip(widths, boxes, strict=True)]
    centres = _centres(boxes, rooms)
    span = max(centre + room / 2 for centre, room in zip(centres, rooms, strict=True))
    width = max(span, 340, _SMALL * 1.1 * lettering.width(scene.subtitle))
    centres = [centre + _MARGIN + (width - span) / 2 for centre in centres]
    header, top = _header(scene, width)
    lines = [0] * (boxes[-1].depth + 1)
    for box in boxes:
        lines[box.depth] = max(lines[box.depth], len(box.outcome))
    steps = [_CARD_HEIGHT + _RIBBON_DROP + _LINE * count + 12 for count in lines[1:]]
    tops = np.cumsum([top, *steps]).tolist()

    ribbons, cards = [], []
    for box, centre, card_width in zip(boxes, centres, widths, strict=True):
        start = centre - sum(_thickness(boxes[child]) for child in box.children) / 2
        for child in box.children:
            ends = tops[box.depth] + _CARD_HEIGHT, tops[box.depth + 1]
            ribbons.append(_ribbon(boxes[child], start, centres[child], *ends))
            start += _thickness(boxes[child])
        cards.append(_card(box, centre, tops[box.depth], card_width))
    size = f"{width + 2 * _MARGIN:.0f}", f"{tops[-1] + _CARD_HEIGHT + _MARGIN + _LINE:.0f}"
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{size[0]}" height="{size[1]}" '
            f'viewBox="0 0 {" ".join(size)}" font-family="{FONTS}" role="img" '
            'style="max-width:100%;height:auto">',
            f"<title>{escape(scene.title)}: {escape(scene.subtitle)}</title>",
            '<rect width="100%" height="100%" rx="10" fill="#ffffff"/>',
            *header,
            *ribbons,
            '<g text-anchor="middle">',
            *cards,
            "</g></svg>\n",
        ]
    )


def _centres(boxes: list[Box], rooms: list[float]) -> list[float]:
    """Subtrees slide together until their outlines touch, with each parent over its children."""
    offsets = [0.0] * len(boxes)  # from the parent
    edges: dict[int, np.ndarray] = {}  # a subtree's left and right edge on each of its levels
    for place in reversed(range(len(boxes))):
        children, below = boxes[place].children, np.empty((0, 2))
        for child in children:
            own = edges.pop(child)
            shared = min(len(own), len(below))
            if shared:
                offsets[child] = float((below[:shared, 1] - own[:shared, 0]).max()) + _GAP
            own = own + offsets[child]
            own[:shared, 0] = below[:shared, 0]
            below = np.concatenate([own, below[len(own) :]])
        middle = offsets[children[-1]] / 2 if children else 0
        for child in children:
            offsets[child] -= middle
        edges[place] = np.concatenate([[[-rooms[place] / 2, rooms[place] / 2]], below - middle])
    centres = [-float(edges[0][:, 0].min())]
    for box, offset in zip(boxes[1:], offsets[1:], strict=True):
        centres.append(centres[box.parent] + offset)
    return centres


def _header(scene: Scene, width: float) -> tuple[list[str], float]:
    """The title and the legend, and the height at which the tree can start."""
    title = lettering.clip(scene.title, width / 20)
    parts = [
        _text(title, _MARGIN, 38, 18, colours.INK, bold=True),
        _text(scene.subtitle, _MARGIN, 57, _SMALL + 1, colours.MUTED),
    ]
    left, top = 0.0, 70
    for colour, key in scene.keys:
        name = lettering.clip(key, 20)
        room = 30 + (_SMALL + 1) * lettering.width(name)
        if left and left + room > width:
            left, top = 0, top + 20
        parts.append(_rect(_MARGIN + left, top, 12, 12, f'rx="3" fill="{colour}"'))
        parts.append(_text(name, _MARGIN + left + 17, top + 10.5, _SMALL + 1, colours.INK))
        left += room
    return parts, top + 30


def _ribbon(box: Box, start: float, centre: float, top: float, bottom: float) -> str:
    """From its place at the parent's foot, with a strand for each class."""
    thickness, bend = _thickness(box), top + _RIBBON_DROP
    middle, end, parts = (top + bend) / 2, centre - thickness / 2, []
    # The edges are offset downwards too, or the ribbon would pinch where it runs sideways.
    slant = float(np.clip((end - start) / 160, -0.8, 0.8))
    done = -thickness / 2
    for colour, share in box.card.flow:
        step = thickness * share
        near, far = middle - slant * done, middle - slant * (done + step)
        parts.append(
            f'<path d="M{start:.1f} {top:.1f}C{start:.1f} {near:.1f} {end:.1f} {near:.1f} '
            f"{end:.1f} {bend:.1f}V{bottom:.1f}h{step:.1f}V{bend:.1f}C{end + step:.1f} {far:.1f} "
            f'{start + step:.1f} {far:.1f} {start + step:.1f} {top:.1f}z" fill="{colour}" '
            f'stroke="{colour}" stroke-width="{min(0.8, step):.1f}" opacity=".55"/>'
        )
        start, end, done = start + step, end + step, done + step
    return "".join(parts)


def _card(box: Box, centre: float, top: float, width: float) -> str:
    card, left = box.card, centre - width / 2
    title, detail = _words(box)
    hint = "\n".join(filter(None, [box.hint, card.title, card.detail]))
    parts = [f'<g class="node"><title>{escape(hint)}</title>']
    if box.outcome:
        room, height = _label_width(box), _LINE * len(box.outcome) + 4
        upper = top - height - 7
        style = 'rx="8" fill="#ffffff" stroke="#d5dae1"'
        parts.append('<g class="outcome">' + _rect(centre - room / 2, upper, room, height, style))
        for number, line in enumerate(box.outcome, 1):
            parts.append(_text(line, centre, upper + _LINE * number - 1, _SMALL, colours.INK))
        parts.append("</g>")
    is_end = not box.children and not box.note
    border = f'stroke="{card.colour if is_end else "#8c96a3"}" rx="{14 if is_end else 6}"'
    if box.note:  # a pile of cards
        parts += [
            _rect(
                left + inset, top + inset, width - 2 * inset, _CARD_HEIGHT, f'fill="#fff" {border}'
            )
            for inset in (6, 3)
        ]
        parts.append(_text(box.note, centre, top + _CARD_HEIGHT + 20, _SMALL, colours.MUTED))
    dashes = ' stroke-dasharray="4 3"' * (box.node == EMPTY)
    style = f'fill="{card.fill}" {border} stroke-width="{1.5 if is_end else 1}"{dashes}'
    parts.append('<g class="card">' + _rect(left, top, width, _CARD_HEIGHT, style))
    top += 0 if card.stripes else 4
    parts.append(_text(title, centre, top + 20, _TITLE, colours.INK, bold=True))
    parts.append(_text(detail, centre, top + 35, _SMALL, colours.MUTED))
    left, width = left + _PADDING, width - 2 * _PADDING
    if card.stripes:
        parts.append(_rect(left, top + 42, width, 6, 'fill="#1c2430" opacity=".1"'))
    for colour, share in card.stripes:
        parts.append(_rect(left, top + 42, width * share, 6, f'fill="{colour}"'))
        left += width * share
    return "".join([*parts, "</g></g>"])


def _words(box: Box) -> tuple[str, str]:
    return lettering.clip(box.card.title, 18), lettering.clip(box.card.detail, 22)


def _card_width(box: Box) -> float:
    title, detail = map(lettering.width, _words(box))
    text = max(1.06 * _TITLE * title, _SMALL * detail, _SMALL * lettering.width(box.note), 60)
    return text + 2 * _PADDING


def _label_width(box: Box) -> float:
    return _SMALL * max(map(lettering.width, box.outcome), default=0) + 14


def _thickness(box: Box) -> float:
    return max(1.0, _RIBBON_WIDTH * box.share)


def _rect(left: float, top: float, width: float, height: float, style: str) -> str:
    return f'<rect x="{left:.1f}" y="{top:.1f}" width="{width:.1f}" height="{height}" {style}/>'


def _text(text: str, x: float, y: float, size: int, colour: str, bold: bool = False) -> str:
    style = f'font-size="{size}" fill="{colour}"' + ' font-weight="bold"' * bold
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'
