"""What the final fit reports: its coefficients, its Lasso, and what it left out or filled in."""

from collections import Counter

import numpy as np
import pandas as pd

from histosurv.survival.cox_tables import warn_of_few_events
from histosurv.survival.fitting import Fitted, Recipe
from histosurv.survival.results import Results
from histosurv.survival.wording import count, listed

SELECTED = "no interval or p: the model's terms were chosen or shrunk on these patients"


def add_coefficients(final: Fitted, recipe: Recipe, counts: dict[str, int], results: Results) -> None:
    for name, model in final.pipeline.models.items():
        chosen = name in recipe.selecting or (name != "clinical" and "feature" in recipe.candidates.values())
        labels = [label for term in model.terms for label in term.labels()]
        for column, label in enumerate(labels):
            effect = final.cox[name].effect(column)
            if "hr" in effect and (chosen or final.separating[name]):
                effect = {"coef": effect["coef"], "hr": effect["hr"], "note": SELECTED}
            results.add("cox", [label | counts | effect], model=name)
        warn_of_few_events(name, counts["events"], len(labels), results)
        if final.separating[name]:
            results.warn(
                f"In the {name} model, {listed(final.separating[name])} separates patients with events from "
                "the rest, so a weak ridge penalty keeps the coefficients finite."
            )


def add_lasso(final: Fitted, recipe: Recipe, chosen_in_folds: list[list[str]], results: Results) -> None:
    if search := final.lasso:
        for name, path in zip(final.lasso_columns, search.path, strict=True):
            if path.any():
                results.add(
                    "lasso_path", pd.DataFrame({"penalty": search.penalties, "coef": path}), feature=name
                )
        columns = {"penalty": search.penalties, "features": (search.path != 0).sum(0)}
        columns |= {"deviance": search.deviance, "se": search.se}
        columns["chosen"] = (np.arange(len(search.penalties)) == search.chosen) * 1
        results.add("lasso_cv", pd.DataFrame(columns))
    times = Counter(name for names in chosen_in_folds for name in names)
    selected = selected_terms(final)
    for name in sorted(recipe.candidates, key=lambda name: (-times[name], name not in selected)):
        frequency = times[name] / len(chosen_in_folds) if chosen_in_folds else None
        row = {"frequency": frequency, "selected": int(name in selected), "dropped": final.dropped.get(name)}
        results.add("selection", [row], feature=name)


def selected_terms(fitted: Fitted) -> list[str]:
    signature = fitted.pipeline.models.get("signature")
    return [term.name for term in signature.terms] if signature else []


def explain_fit(final: Fitted, recipe: Recipe, train: pd.DataFrame, results: Results) -> None:
    for name, reason in final.declined.items():
        results.decline(f"{name} model", reason)
    for column, reason in (final.unused if recipe.lasso else final.dropped | final.unused).items():
        results.notes.append(f"The prediction models leave out `{column}`: {reason}.")
    if "signature" in final.pipeline.models and not selected_terms(final):
        cause = "the Lasso kept nothing" if final.lasso else "no marker or feature varies"
        results.notes.append(f"No signature: {cause}.")
    missing = train[final.pipeline.inputs().names].isna()
    if missing.any(axis=None):
        results.notes.append(
            f"For {count(missing.any(axis=1).sum(), 'patient')}, the prediction models fill gaps in "
            f"{listed(missing.columns[missing.any()].tolist())} with the training median or mix of levels."
        )
