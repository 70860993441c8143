"""The errors that a user's mistake raises."""

import difflib
import json
import re
from collections.abc import Sequence
from typing import Any, Literal, Self

# `label`: numbers where classes are expected. `row`, `quote` and `encoding`: faults of a text file.
type Kind = Literal["input", "setting", "limit", "file", "label", "row", "quote", "encoding"]

# Other libraries' names, each with ours in Python and as a flag.
_OTHERS_NAMES = {
    **dict.fromkeys(("maxiter", "nestimators"), ("numTrees", "--num-trees")),
    "learningrate": ("stepSize", "--step-size"),
    "losstype": ("loss", "--loss"),
    "validationtol": ("earlyStoppingRounds", "--early-stopping-rounds"),
}
_TAG = re.compile(r"\[dtree-spark:([0-9a-f]+)")


class DTreeError(ValueError):
    """A mistake in the input or the settings. Its message is the problem, then the remedy."""

    kind: Kind = "input"

    def __init__(
        self,
        problem: str,
        remedy: str = "",
        *,
        kind: Kind | None = None,
        column: str | None = None,
        value: Any = None,
    ) -> None:
        super().__init__(f"{problem} {remedy}".rstrip())
        self.problem, self.remedy, self.column, self.value = problem, remedy, column, value
        self.kind = kind or self.kind

    def replace(self, **facts: Any) -> Self:
        names = ("problem", "remedy", "kind", "column", "value")
        return type(self)(**{name: getattr(self, name) for name in names} | facts)

    def tag(self) -> str:
        """The facts, for where Spark passes on only a text."""
        facts = {name: fact for name, fact in vars(self).items() if name[0] != "_"}
        return f"[dtree-spark:{json.dumps(facts, default=str).encode().hex()}]"

    @classmethod
    def from_tag(cls, text: str) -> Self | None:
        found = _TAG.search(text)
        return cls(**json.loads(bytes.fromhex(found[1]))) if found else None


class ModelFileError(DTreeError):
    """A model file that cannot be read or written."""

    kind: Kind = "file"


def listing(names: Sequence[object], most: int = 12) -> str:
    """Quote the first few names, for a message."""
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggestion(name: str, known: Sequence[str], otherwise: str | None = None) -> str:
    """A remedy for a name that is not among the known ones. By default it lists them."""
    by_folded = {other.casefold(): other for other in known}
    for ours in _OTHERS_NAMES.get(re.sub(r"[-_]", "", name).casefold(), ()):
        if ours in known:
            return f"Did you mean {ours!r}?"
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[close[0]]!r}?"
    return f"Use one of {listing(known, 50)}." if otherwise is None else otherwise
