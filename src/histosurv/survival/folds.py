"""Who is held out, and when. Written by a step of its own, so that earlier stages can learn fold by fold."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from histosurv.errors import HistosurvError
from histosurv.settings import Section
from histosurv.survival.settings import SurvivalSettings
from histosurv.survival.wording import listed

APPARENT, CROSS_VALIDATED, EXTERNAL = "apparent", "cross_validated", "external"
MOST_SPLITS = 10


class Fold(Section):
    name: str
    repeat: int = 1
    train: list[str]
    test: dict[str, list[str]] = {}
    """The held-out patients, by the cohort that they count toward."""


class Folds(Section):
    format: Literal[1] = 1
    scheme: Literal["cross_validation", "site", "split", "column"]
    repeats: int = 1
    folds: list[Fold] = []
    """The outer folds of a cross-validation."""
    final: Fold
    """The patients of the final model and, with a split, those held out from it."""

    def every(self) -> list[Fold]:
        return [*self.folds, self.final]


def read_folds(folder: Path) -> Folds:
    return Folds.model_validate_json((folder / "folds.json").read_bytes())


def deal(event: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A fold for each patient, with the events dealt evenly, however few they are."""
    order = np.lexsort((random.random(len(event)), ~event))
    return np.argsort(order) % count


def _deal_sites(sites: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Whole sites in random order, each to the fold that is smallest so far."""
    folds, sizes = np.zeros(len(sites), dtype=int), np.zeros(count)
    for site in random.permutation(np.unique(sites)):
        folds[sites == site] = smallest = sizes.argmin()
        sizes[smallest] += (sites == site).sum()
    return folds


def _held_out(event: np.ndarray, sites: np.ndarray | None, share: float, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    if sites is None:
        held = np.zeros(len(event), dtype=bool)
        for alike in (np.flatnonzero(event), np.flatnonzero(~event)):
            held[random.permutation(alike)[: round(share * len(alike))]] = True
        return held
    order = random.permutation(np.unique(sites))
    choices = [np.isin(sites, order[:count]) for count in range(1, len(order))]
    return min(choices, key=lambda choice: abs(choice.mean() - share))


def _from_column(column: pd.Series) -> Fold:
    names = column.astype(str).str.lower().replace({"training": "train"})
    others = sorted(set(names) - {"train"}, key=lambda name: (name != "test", name))
    reserved = set(others) & {APPARENT, CROSS_VALIDATED}
    if "train" not in set(names) or not 0 < len(others) <= MOST_SPLITS or reserved:
        raise HistosurvError(
            f"survival.split_column: `{column.name}` holds {listed(sorted(set(names)))}. It must hold "
            f"`train`, and 1 to {MOST_SPLITS} names such as `validation` or `test` for the patients to hold "
            "out."
        )
    members = {name: names.index[names == name].tolist() for name in ["train", *others]}
    return Fold(name="final", train=members.pop("train"), test=members)


def cross_validation(
    ids: pd.Index, event: np.ndarray, sites: np.ndarray | None, settings: SurvivalSettings
) -> Folds:
    random = np.random.default_rng(settings.seed)
    # With no more sites than folds each is held out alone, and a repeat would be the same again.
    repeats = 1 if sites is not None and len(np.unique(sites)) <= settings.folds else settings.repeats
    folds = []
    for repeat in range(1, repeats + 1):
        dealt = (
            deal(event, settings.folds, random)
            if sites is None
            else _deal_sites(sites, settings.folds, random)
        )
        for fold in np.unique(dealt):
            train, test = ids[dealt != fold].tolist(), {CROSS_VALIDATED: ids[dealt == fold].tolist()}
            folds.append(Fold(name=f"repeat{repeat}_fold{fold + 1}", repeat=repeat, train=train, test=test))
    final = Fold(name="final", train=ids.tolist())
    return Folds(
        scheme="cross_validation" if sites is None else "site", repeats=repeats, folds=folds, final=final
    )


def make_folds(table: pd.DataFrame, event: np.ndarray, settings: SurvivalSettings) -> Folds:
    """The folds of the patients in `table`, which holds the site and split columns if there are any."""
    if settings.split_column:
        return Folds(scheme="column", final=_from_column(table[settings.split_column]))
    sites = pd.factorize(table[settings.site])[0] if settings.site else None
    if sites is not None and len(np.unique(sites)) < 2:
        raise HistosurvError(
            f"survival.site: `{settings.site}` names fewer than two sites, so none can be held out. Unset it."
        )
    if settings.resampling == "cross_validation":
        return cross_validation(table.index, event, sites, settings)
    held = _held_out(event, sites, settings.test_share, settings.seed)
    final = Fold(name="final", train=table.index[~held].tolist(), test={"test": table.index[held].tolist()})
    return Folds(scheme="split", final=final)
