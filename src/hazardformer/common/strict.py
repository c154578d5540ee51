"""Settings that refuse what they do not know."""

from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from hazardformer.common.errors import InputError


class Strict(BaseModel):
    """A group of settings. A misspelt key is an error, and one value may stand for a list."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _one_as_list(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        takes_list = any(get_origin(option) is list for option in (kind, *get_args(kind)))
        return [value] if takes_list and isinstance(value, str | int | float) else value

    @classmethod
    def checked(cls, settings: dict[str, Any]) -> Self:
        """Build the settings, or name each wrong key."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            faults = [
                f"'{'.'.join(map(str, fault['loc']))}': "
                + ("no such setting" if fault["type"] == "extra_forbidden" else fault["msg"])
                for fault in error.errors()
            ]
            raise InputError(f"Correct these settings. {'; '.join(faults)}.") from None
