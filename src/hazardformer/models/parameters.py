"""The kinds of parameter that models share, and the schema that follows from a constructor."""

import inspect
from functools import cache
from typing import Annotated, Any, get_type_hints

import numpy as np
from pydantic import Field, create_model

from hazardformer.common.limits import LIMITS
from hazardformer.common.strict import Strict

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0)]
Penalty = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Steps = Annotated[int, Field(ge=1, le=LIMITS["steps"])]
Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
Horizon = float | None
Seed = int | np.random.RandomState | None

SEED = "random_state"
# A run has one seed and one list of horizons for all its models.
_SET_BY_A_RUN = (SEED, "horizon")


@cache
def schema_of(model: Any) -> type[Strict]:
    """Return the annotations and defaults of a class's parameters, but for its seed and horizon."""
    hints = get_type_hints(model.__init__, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), ... if given.default is given.empty else given.default)
        for name, given in inspect.signature(model).parameters.items()
        if name not in _SET_BY_A_RUN and given.kind is not given.VAR_KEYWORD
    }
    options = {"arbitrary_types_allowed": True}
    return create_model(model.__name__, __base__=Strict, __cls_kwargs__=options, **fields)
