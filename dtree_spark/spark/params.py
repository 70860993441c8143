"""Spark ML parameters, with their getters and setters, from their one declaration."""

from collections.abc import Callable, Mapping
from functools import partialmethod
from typing import Any, ClassVar, Self

import numpy as np
from pyspark.ml.param import Param, Params

from dtree_spark.common.errors import DTreeError, suggestion

Declarations = Mapping[str, tuple[Any, str]]  # by name: the default and the description


class Declared(Params):
    """A subclass gets the parameters that `declare` gives it, also as keyword arguments."""

    _declared: ClassVar[Declarations] = {}

    def __init__(self, **values: Any) -> None:
        super().__init__()
        self._setDefault(**{name: default for name, (default, _) in self._declared.items()})
        self.setParams(**values)

    @classmethod
    def declare(cls, declarations: Declarations, settable: bool = True) -> None:
        cls._declared = {**cls._declared, **declarations}
        for name, (_, description) in declarations.items():
            title = name[0].upper() + name[1:]
            setattr(cls, name, Param(Params._dummy(), name, description, _as_python))
            setattr(cls, f"get{title}", partialmethod(Params.getOrDefault, name))
            if settable:
                setattr(cls, f"set{title}", setter(name))

    def setParams(self, **values: Any) -> Self:
        for name in values.keys() - self._declared.keys():
            raise self._unknown(name)
        return self._set(**values)

    def _unknown(self, name: str) -> DTreeError:
        return unknown_parameter(self, name, list(self._declared))


def unknown_parameter(stage: Params, name: str, known: list[str]) -> DTreeError:
    hint = suggestion(name, known)
    return DTreeError(f"{type(stage).__name__} has no parameter {name!r}.", hint, kind="setting")


def _as_python(value: Any) -> Any:
    """A grid's values are often NumPy's, which a tuner could not save."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def setter(name: str) -> Callable[[Params, Any], Params]:
    return lambda self, value: self._set(**{name: value})
