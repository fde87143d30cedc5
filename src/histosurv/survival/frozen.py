"""`model.json`: a pipeline that is applied to new patients with nothing refitted."""

from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import ValidationError

from histosurv.clinical.cohort import column_names, read_variables
from histosurv.clinical.settings import DEFAULT_ENDPOINT, ClinicalSettings
from histosurv.clinical.values import value_key
from histosurv.errors import HistosurvError
from histosurv.settings import Section, explain
from histosurv.survival.endpoint_kind import event_kind
from histosurv.survival.levels import main_stage
from histosurv.survival.origin import differences
from histosurv.survival.pipeline import Pipeline
from histosurv.survival.strata import stratum_key, stratum_names
from histosurv.survival.terms import LevelsTerm
from histosurv.survival.wording import listed
from histosurv.tables.names import name_key
from histosurv.tables.problems import Problems

OTHER_SCALE = (
    "This model learned from the `til_score` of histosurv 0.2, a percentage of area. That is now "
    "`til_area_percent`, and `til_score` is on the pathologists' scale, several times as high. Run the "
    "model's own project again to fit it anew. Or give `histosurv predict` a table without the new "
    "`til_score`, in which `til_area_percent` is renamed to `til_score`."
)


class Reading(Section):
    """The clinical settings that shaped the model's columns."""

    id: str
    merge_levels: dict[str, dict[str, list[str]]] = {}
    missing_values: dict[str, list[str]] = {}


class FrozenModel(Section):
    format: Literal[1]
    histosurv: str
    endpoint: str
    patients: int
    events: int
    horizons_years: list[float]
    reading: Reading
    origin: dict[str, Any] | None
    pipeline: Pipeline
    patch_model: dict[str, Any] | None = None
    """What made its outcome-trained features, if it uses any: see `pathomics.trained`."""
    til_scale: Literal["area", "pathologists"] = "area"
    """What `til_score` meant when the model was fitted. Files of histosurv 0.2 do not say, and mean area."""

    event_kind: str | None = None
    """What its event was, if the table said."""
    fingerprints: list[str] = []
    """Of its training patients: see `overlap`."""

    def check_endpoint(self, name: str, kind: str | None) -> list[str]:
        """Refuses another kind of event. Returns a warning if that cannot be ruled out."""
        own = self.event_kind or event_kind(self.endpoint)
        if own and kind and own != kind:
            raise HistosurvError(
                f"The model predicts {own}, but this outcome is {kind}, so it cannot validate the model. "
                "Name the columns of the same outcome. If only their names mislead, define the outcome under "
                "`endpoints` with a name that says what it is, such as `os`, `dss` or `pfs`."
            )
        if (own and kind) or name == self.endpoint != DEFAULT_ENDPOINT:
            return []
        return [
            f"It cannot be checked that the model's event (`{self.endpoint}`) is the same as this cohort's "
            f"(`{name}`), because the names do not say what they are."
        ]

    def needs_area_score(self) -> bool:
        """Whether it takes as `til_score` what is now `til_area_percent`."""
        names = map(name_key, self.pipeline.inputs().names)
        return self.til_scale == "area" and any(name.startswith("til score") for name in names)

    def check_origin(self, origin: dict[str, Any] | None) -> None:
        if origin is not None and self.needs_area_score():
            raise HistosurvError(f"survival.validate: {OTHER_SCALE}")
        if self.origin is None or origin is None:
            return
        if changed := differences(self.origin, origin):
            raise HistosurvError(
                "survival.validate: the model learned from measures made with other networks or settings, "
                f"so it does not apply to these. Use the same as it did: {'; '.join(changed)}."
            )

    def read_inputs(self, clinical: ClinicalSettings, root: Path, names: list[str]) -> pd.DataFrame:
        """These columns of a clinical table, read as in development unless the settings say otherwise."""
        if self.needs_area_score() and any(
            name_key(name).startswith("til area percent") for name in column_names(clinical, root)
        ):
            raise HistosurvError(OTHER_SCALE)
        kinds = {t.name: "categorical" for t in self.pipeline.terms() if isinstance(t, LevelsTerm)}
        kinds |= {name: "categorical" for name in self.pipeline.strata if name in names}
        alike = {
            "column_types": dict.fromkeys(names, "numeric") | kinds,
            "merge_levels": self.reading.merge_levels | clinical.merge_levels,
            "missing_values": self.reading.missing_values | clinical.missing_values,
        }
        return read_variables(clinical.model_copy(update=alike), root, names)

    def conform(self, table: pd.DataFrame) -> pd.DataFrame:
        """The inputs with levels spelled as in the model. Refuses values that it cannot take."""
        inputs, problems = self.pipeline.inputs(), Problems()
        table = table[[*inputs.names, *self.pipeline.strata]]
        strata = [name for model in self.pipeline.models.values() for name in model.strata]
        keys = set(map(stratum_key, [*strata, ""]))
        if new := sorted(
            one for one in {*stratum_names(table, self.pipeline.strata)} if stratum_key(one) not in keys
        ):
            problems.add(
                f"The model has no baseline hazard for {listed(new)} in {listed(self.pipeline.strata)}. It "
                f"knows {listed(sorted(set(strata)), 12)}. Map them with `merge_levels`, or leave those "
                "patients out with `filter`."
            )
        for term in inputs.terms:
            column = table[term.name]
            if isinstance(term, LevelsTerm):
                known = {value_key(level): level for level in term.levels}
                cells = column.dropna().astype(str)
                if all(main_stage(level, term.name) == level for level in term.levels):
                    stages = {value_key(cell): value_key(main_stage(cell, term.name)) for cell in set(cells)}
                    known |= {key: known[stage] for key, stage in stages.items() if stage in known}
                if unseen := sorted(cell for cell in set(cells) if value_key(cell) not in known):
                    problems.add(
                        f"`{term.name}` has levels that the model never saw: {listed(unseen)}. It knows "
                        f"{listed(term.levels, 12)}. Map them with `merge_levels`, list them in "
                        "`missing_values`, or leave those patients out with `filter`."
                    )
                levels = cells.map(value_key).map(known).reindex(table.index)
                table[term.name] = pd.Categorical(levels, term.levels)
            elif term.log2_offset is not None and (column < 0).any():
                ids = listed(table.index[column < 0].tolist())
                problems.add(f"The model takes the logarithm of `{term.name}`, which is negative for {ids}.")
        problems.raise_any()
        return table


def read_frozen(path: Path) -> FrozenModel:
    try:
        model = FrozenModel.model_validate_json(path.read_bytes())
    except FileNotFoundError, IsADirectoryError, NotADirectoryError:
        raise HistosurvError(f"{path} is no file. Name the model.json of an earlier analysis.") from None
    except ValidationError as error:
        cause = explain(error).splitlines()[0][:200]
        raise HistosurvError(
            f"{path} is not a survival model that this histosurv can read ({cause})."
        ) from None
    if model.pipeline.primary() is None:
        raise HistosurvError(
            f"{path} predicts nothing: its analysis found no signature and had no covariate."
        )
    return model
