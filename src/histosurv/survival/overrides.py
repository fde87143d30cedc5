"""The two config sections of a command that runs without a project: a file, then options, then `--set`."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from histosurv.clinical.settings import ClinicalSettings
from histosurv.errors import HistosurvError
from histosurv.settings import Section, YamlLoader, explain, merged
from histosurv.survival.settings import SurvivalSettings

SECTIONS = ("clinical", "survival")


class Sections(Section):
    clinical: ClinicalSettings = ClinicalSettings()
    survival: SurvivalSettings = SurvivalSettings()


def _parse(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, YamlLoader)
    except yaml.YAMLError as error:
        raise HistosurvError(
            f"{source} is not valid YAML (put a pattern such as '*_score' in quotes): {error}"
        ) from None


def _from_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HistosurvError(f"--config: {path} is no file.")
    values = _parse(path.read_bytes(), path)
    if not isinstance(values, dict) or not set(values) & set(SECTIONS):
        raise HistosurvError(f"--config: {path} has no section `clinical:` or `survival:`.")
    # A project's config.yaml serves too, so its other sections pass; a misspelling of ours must not.
    near = {key for key in values if get_close_matches(str(key).lower(), SECTIONS, cutoff=0.8)}
    ours = {*ClinicalSettings.model_fields, *SurvivalSettings.model_fields}
    return {key: value for key, value in values.items() if value is not None and key in near | ours}


def _from_assignment(assignment: str) -> dict[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise HistosurvError(
            f"--set {assignment}: write KEY=VALUE, as in --set column_types.grade=categorical."
        )
    # A column's name may hold dots, so only the section and the setting are split off.
    section, _, rest = key.strip().partition(".")
    if section not in SECTIONS:
        section, rest = "clinical" if section in ClinicalSettings.model_fields else "survival", key.strip()
    setting, _, entry = rest.partition(".")
    value = _parse(text, f"--set {assignment}")
    return {section: {setting: {entry: value} if entry else value}}


def read_sections(
    defaults: dict[str, Any], config: Path | None, options: dict[str, dict[str, Any]], assignments: list[str]
) -> Sections:
    """Later sources win. An option that is None was not given."""
    given = {name: {k: v for k, v in values.items() if v is not None} for name, values in options.items()}
    layers = [
        _from_file(config) if config else {},
        {name: values for name, values in given.items() if values},
    ]
    values = defaults
    for layer in [*layers, *map(_from_assignment, assignments)]:
        values = merged(values, layer) if layer else values
    try:
        return Sections.model_validate(values)
    except ValidationError as error:
        raise HistosurvError(explain(error)) from None
