"""Names and counts as the messages and the report spell them."""

from histosurv.tables.problems import listing

METRICS = {
    "harrell_c": "Harrell's C",
    "uno_c": "Uno's C",
    "auc": "AUC",
    "brier": "Brier score",
    "slope": "Calibration slope",
    "observed_expected": "Observed / expected events",
}


def listed(names: list[str], most: int = 5) -> str:
    """Names for a message, cut short."""
    return listing((f"`{name}`" for name in names), most)


def count(n: float, noun: str) -> str:
    return f"{n:,.10g} {noun}{'' if n == 1 else 's'}"


def years(value: float) -> str:
    return count(value, "year")


def cohort_name(cohort: str) -> str:
    known = {"apparent": "apparent", "cross_validated": "cross-validated", "external": "external"}
    return known.get(cohort, f"“{cohort}” split")
