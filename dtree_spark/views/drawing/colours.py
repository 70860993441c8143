"""The colours of classes, and of predicted numbers."""

import colorsys

# Okabe and Ito's set, which people with any common colour blindness can tell apart, and four more.
_FIRST = (
    *("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#d55e00", "#56b4e9"),
    *("#7b5bb5", "#c9bb1e", "#8c613c", "#6b9e2f"),
    # Each of the rest is as far as can be from all before it, in the Oklab space.
    *("#78004b", "#0f4b00", "#00f0b4", "#2d1ea5", "#3c3c5a", "#c31e5a", "#ffa5ff"),
    *("#b478ff", "#692d00", "#ffa5a5", "#780f96", "#3c87ff", "#b43ca5", "#1e695a"),
    *("#ff5a69", "#2d7800", "#69d24b", "#a59669", "#78e1f0", "#a52d00"),
)
_GOLDEN_TURN = 0.618034
LOW, MIDDLE, HIGH = "#0072b2", "#b9bfc7", "#d55e00"
GREY, INK, MUTED = "#aab2bd", "#1c2430", "#39434f"


def of_class(position: int) -> str:
    if position < len(_FIRST):
        return _FIRST[position]
    parts = colorsys.hls_to_rgb(position * _GOLDEN_TURN % 1, 0.4 + 0.08 * (position % 3), 0.55)
    return "#" + bytes(round(255 * part) for part in parts).hex()


def of_number(place: float) -> str:
    """From the lowest prediction, at 0, to the highest, at 1."""
    return mix(LOW if place < 0.5 else HIGH, abs(2 * place - 1), MIDDLE)


def mix(colour: str, strength: float, base: str = "#ffffff") -> str:
    pairs = zip(bytes.fromhex(colour[1:]), bytes.fromhex(base[1:]), strict=True)
    return "#" + bytes(round(under + (over - under) * strength) for over, under in pairs).hex()
