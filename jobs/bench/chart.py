"""The README's chart: a bar for each headline row, in times as fast as MLlib."""

from collections.abc import Sequence
from html import escape

from bench.rows import Record

HEADLINES = {
    "depth-5": "4M rows of 28 numbers, depth 5",
    "depth-10": "The same, depth 10",
    "depth-18": "The same, depth 18",
    "jvm-10": "Depth 10, with a computed column",
    "first-fit": "Depth 10, the first fit of a process",
    "tune": "Tuning 6 settings in 3 folds, 500k rows",
    "vectors": "The drop-in on cached vectors, depth 10",
    "airline": "2.4M flights with text columns, depth 10",
    "census": "Census, 40 columns, depth 10",
    "forest-airline": "A forest of 20 on the flights",
    "boosting": "20 boosted trees on 500k rows",
    "scoring": "Scoring 4M rows",
    "process": "A whole spark-submit process, 4M rows",
}
_LABELS, _LONGEST, _ROW, _TOP = 290, 330, 26, 40  # pixels


def svg(records: Sequence[Record]) -> str:
    ratios = {record["name"]: record["ratio"] for record in records if "ratio" in record}
    bars = [(title, ratios[name]) for name, title in HEADLINES.items() if name in ratios]
    unit = _LONGEST / max([1, *(ratio for _, ratio in bars)])
    width, height = _LABELS + _LONGEST + 70, _TOP + _ROW * len(bars) + 24
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="13">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="{_LABELS}" y="24" font-weight="bold">Times as fast as MLlib</text>',
    ]
    for place, (title, ratio) in enumerate(bars):
        top, length = _TOP + place * _ROW, round(ratio * unit)
        parts += [
            f'<text x="{_LABELS - 10}" y="{top + 14}" text-anchor="end">{escape(title)}</text>',
            f'<rect x="{_LABELS}" y="{top}" width="{length}" height="19" rx="2" fill="#3b7dbd"/>',
            f'<text x="{_LABELS + length + 6}" y="{top + 14}">{ratio:.1f}</text>',
        ]
    even = round(_LABELS + unit)
    parts += [
        f'<path d="M{even} {_TOP - 5}V{height - 24}" stroke="#222" stroke-dasharray="3 3"/>',
        f'<text x="{even}" y="{height - 10}" text-anchor="middle" font-size="11">MLlib</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])
