"""The base of every config section, card and recipe."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from histosurv.errors import HistosurvError


class Section(BaseModel):
    """A frozen group of settings in which an unknown key is an error that suggests the near one."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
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


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), YamlLoader) or {}
    except FileNotFoundError:
        raise HistosurvError(f"{path} does not exist.") from None
    except yaml.YAMLError as error:
        raise HistosurvError(f"{path} is not valid YAML: {error}") from None


def load_yaml[S: Section](model: type[S], path: Path, overrides: dict[str, Any] | None = None) -> S:
    """Read a YAML (or JSON) file as `model`, with every problem in one error."""
    values = read_yaml(path)
    try:
        return model.model_validate(merged(values, overrides) if overrides else values)
    except ValidationError as error:
        raise HistosurvError(f"{path}:\n{explain(error)}") from None


def merged(base: Any, over: Any) -> Any:
    """`base` with the settings of `over`, key by key. An empty mapping in `over` clears its setting."""
    if isinstance(base, dict) and isinstance(over, dict) and over:
        return base | {key: merged(base.get(key), value) for key, value in over.items()}
    return over


class YamlLoader(yaml.SafeLoader):
    """YAML would let a repeated key silently replace the first, and read the id `007` as 7."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_plain_int(self, node: yaml.ScalarNode) -> int | str:
        return int(node.value) if re.fullmatch(r"-?(0|[1-9]\d*)", node.value) else node.value


YamlLoader.add_constructor("tag:yaml.org,2002:int", YamlLoader.construct_plain_int)
