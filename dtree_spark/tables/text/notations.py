"""The notations of numbers and dates that are recognised, and which of them a column may use."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.tables.text.kinds import Kind, Number, Time, Truth, fits, takes

PROBED = 200  # distinct values, the commonest first, that pick the notation
_UNITS = "$€£¥₹%"
_DAYS = [
    *(f"yyyy{mark}M{mark}d" for mark in "/-."),
    *(f"{a}{mark}{b}{mark}{y}" for a, b in ("dM", "Md") for mark in "/-" for y in ("yyyy", "yy")),
    "d.M.yyyy",
    *(f"d{mark}MMM{mark}{year}" for mark in " -" for year in ("yyyy", "yy")),
    "d MMMM yyyy",
    "MMM d, yyyy",
    "MMMM d, yyyy",
]
_CLOCKS = ["", " H:mm:ss", " H:mm", " h:mm:ss a", " h:mm a"]
_LIKE_A_DATE = (
    r"(\d{1,4}[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9} \d\d?, \d{4})([T ].*)?"
)


def candidates(values: pa.Array, wanted: str | None, is_text: bool) -> list[Kind]:
    """The kinds that fit the most values: one, or two that only a convention tells apart.

    Unless a family is `wanted`, there are none where most of the values fit none.
    """
    probe = values[:PROBED]
    if not wanted and not len(probe):
        return []
    kinds: list[Kind] = []
    if wanted in ("integer", "number") or not (wanted or is_text):
        unit = re.search(f"[{_UNITS}]", "".join(probe.to_pylist()))
        kinds += [Number(mark=mark, unit=unit[0] if unit else "") for mark in ".,"]
    if wanted == "boolean" or not (wanted or is_text):
        kinds.append(Truth())
    if wanted == "date" or (not wanted and pc.mean(fits(probe, _LIKE_A_DATE)).as_py() >= 0.5):
        kinds += _times(probe)
    misfits = [kind.parse(probe).null_count for kind in kinds]
    if not kinds or (not wanted and min(misfits) > len(probe) / 2):
        return []
    best = [kind for kind, count in zip(kinds, misfits, strict=True) if count == min(misfits)]
    rivals = [kind for kind in best if convention(kind) not in ("", convention(best[0]))]
    found = [best[0], *rivals[: bool(convention(best[0]))]]
    if len(found) > 1 and len(values) > PROBED:  # a rarer value may tell them apart
        found.sort(key=lambda kind: kind.parse(values).null_count)
    return found


def convention(kind: Kind) -> str:
    """The value of --decimal or --dates that a kind follows, if any."""
    if isinstance(kind, Number):
        return "point" if kind.mark == "." else "comma"
    if isinstance(kind, Time) and kind.patterns and re.match(r"[dM]\W[dM]\W", kind.patterns[0]):
        return "dmy" if kind.patterns[0][0] == "d" else "mdy"
    return ""


def _times(probe: pa.Array) -> list[Kind]:
    kinds: list[Kind] = [Time("date"), Time("timestamp_ntz"), Time("timestamp")]
    if any(takes(kind, probe) for kind in kinds):
        return kinds
    if pc.any(pc.match_substring(probe, ":")).as_py():
        spelt = [Time("timestamp_ntz", tuple(day + clock for clock in _CLOCKS)) for day in _DAYS]
    else:
        spelt = [Time("date", (day,)) for day in _DAYS]
    few = probe[:5]
    return kinds + [kind for kind in spelt if kind.parse(few).null_count < len(few)]
