"""The base of every config section, card and recipe."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class Section(BaseModel):
    """A frozen group of settings in which an unknown key is an error that suggests the near one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        populate_by_name=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        known = [field.alias or name for name, field in cls.model_fields.items()]
        problems = []
        for key in values:
            if key not in known and key not in cls.model_fields:
                near = get_close_matches(str(key).lower(), known, n=1)
                hint = f"did you mean `{near[0]}`?" if near else f"the keys here are {', '.join(known)}"
                problems.append(f"unknown key `{key}`; {hint}")
        if problems:
            raise ValueError(" ".join(problems))
        return values


def explain(error: ValidationError) -> str:
    """One line for each problem, led by the setting's dotted name."""
    lines = []
    for problem in error.errors():
        where = ".".join(str(part) for part in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        lines.append(f"{where}: {message}" if where else message)
    return "\n".join(lines)
