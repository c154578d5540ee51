"""Settings that refuse what they do not know."""

from collections.abc import Mapping
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from hazardformer.common.errors import InputError


class Strict(BaseModel):
    """A group of settings. A misspelt key is an error, and one value may stand for a list."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _one_as_list(cls, value: Any, info: ValidationInfo) -> Any:
        if takes_list(cls.model_fields[str(info.field_name)].annotation):
            return [value] if isinstance(value, str | int | float) else value
        return value

    @classmethod
    def checked(cls, settings: Mapping[str, Any]) -> Self:
        """Build the settings, or name each wrong key."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            problems = []
            for fault in error.errors():
                key = ".".join(map(str, fault["loc"]))
                problem = "no such setting" if fault["type"] == "extra_forbidden" else fault["msg"]
                problem = problem.removeprefix("Value error, ")
                problems.append((f"'{key}': {problem}" if key else problem).removesuffix("."))
            raise InputError(f"Correct these settings. {'; '.join(problems)}.") from None


def takes_list(annotation: Any) -> bool:
    """Tell whether a type is a list, or a union with a list."""
    return any(get_origin(option) is list for option in (annotation, *get_args(annotation)))


def overridden(defaults: Any, chosen: Any, depth: float = float("inf")) -> Any:
    """Return nested settings in which each `chosen` key replaces its default.

    Dictionaries are merged down to this `depth`. Deeper ones are replaced whole.
    """
    if not (depth and isinstance(defaults, Mapping) and isinstance(chosen, Mapping)):
        return chosen
    changed = {key: overridden(defaults.get(key), new, depth - 1) for key, new in chosen.items()}
    return {**defaults, **changed}
