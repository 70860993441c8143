"""The flags by which a command gives a saved model another decision."""

from functools import cached_property
from typing import Annotated

from dtree_spark.cli.flags import Group
from dtree_spark.cli.options import ModelOptions, Values
from dtree_spark.settings.parameters import Settings
lazy from dtree_spark.loading import load
lazy from dtree_spark.predictor import Predictor

_FIELDS = {name: Settings.model_fields[name] for name in ("thresholds", "costs")}


class DecisionOptions(ModelOptions):
    decision: Annotated[Values, Group("the decision (the model's unless given)", _FIELDS)]

    @cached_property
    def predictor(self) -> Predictor:
        model = load(self.model).model
        for name in ("costs", "thresholds"):  # so that of both, the thresholds decide
            if (given := self.decision.get(name)) is not None:
                model = model.with_decision(**{name: given})
        return Predictor(model)
