"""Which values of one feature take a branch, or a whole path."""

import math
from typing import NamedTuple


class Condition(NamedTuple):
    """An ordered feature uses `above` and `up_to`; a categorical one, `codes` and `negated`."""

    feature: int
    above: float | None = None
    up_to: float = math.inf
    codes: tuple[int, ...] = ()
    negated: bool = True  # every value but `codes`, unseen ones included
    takes_missing: bool = False
    saw_missing: bool = False  # whether training rows lacked the feature

    @property
    def takes_no_value(self) -> bool:
        if self.above is not None:
            return self.above >= self.up_to
        return not self.negated and not self.codes

    @property
    def takes_every_value(self) -> bool:
        return self.above is None and self.up_to == math.inf and self.negated and not self.codes

    def merge(self, other: Condition) -> Condition:
        """The values that pass both conditions."""
        first, second = (other, self) if self.negated else (self, other)
        if first.negated:
            codes = {*first.codes, *second.codes}
        elif second.negated:
            codes = set(first.codes).difference(second.codes)
        else:
            codes = set(first.codes).intersection(second.codes)
        bounds = [bound for bound in (self.above, other.above) if bound is not None]
        return Condition(
            self.feature,
            max(bounds, default=None),
            min(self.up_to, other.up_to),
            tuple(sorted(codes)),
            first.negated,
            self.takes_missing and other.takes_missing,
            self.saw_missing or other.saw_missing,
        )
