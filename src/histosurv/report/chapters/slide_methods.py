"""The methods paragraphs on the slides: only what this project measured."""

from collections.abc import Iterator

from histosurv.measures import border
from histosurv.measures.til_scale import FORMULA
from histosurv.report.cohort_files import CohortFiles, stain_name
from histosurv.report.wording import listing, percent
from histosurv.survival.wording import count


def paragraphs(cohort: CohortFiles) -> list[str]:
    kinds = {"til": _tils, "ratios": _ratios, "dab": _dab}
    writers = [_tissue, *(write for kind, write in kinds.items() if cohort.stains_with(kind))]
    return [" ".join(write(cohort)) for write in writers]


def _tissue(cohort: CohortFiles) -> Iterator[str]:
    config = cohort.provenance["config"]
    yield f"Slides were analysed with histosurv {cohort.provenance['histosurv']}."
    if excluded := config["qc"]["exclude"]:
        yield f"Artefacts ({listing(excluded)}) were detected and left out."
        if "ink" in excluded and set(cohort.slides["stain"]) != {"HE"}:
            yield "Ink was left out on H&E only, as other stains can have its hue."
    else:
        yield "No kind of artefact was left out."
    if annotated := (cohort.measured["annotations"].fillna("") != "").sum():
        yield (
            f"Annotations, which limit or correct what is measured, were supplied for {annotated:,} of the "
            f"{count(len(cohort.measured), 'slide')} measured."
        )
    if cohort.has_arrays:
        yield (
            "Each core of a microarray was measured alone, and left out if its usable tissue covered "
            f"less than {percent(config['cores']['min_tissue_share'])} of the array's median core."
        )
    pooled = "slides and cores" if cohort.has_arrays else "slides"
    yield f"Counts and areas were pooled over each patient's {pooled} of one stain."


def _networks(cohort: CohortFiles, kind: str, *roles: str) -> str:
    """Each with the stains that it served."""
    served: dict[str, list[str]] = {}
    for stain in cohort.stains_with(kind):
        for role in roles:
            served.setdefault(cohort.provenance["roles"][stain][role], []).append(stain_name(stain))
    cards = cohort.provenance["models"]
    names = (
        f"“{cards[key]['name']}” ({cards[key]['architecture']}, at {cards[key]['mpp']:g} µm per pixel, on "
        f"{listing(stains, 99)})"
        for key, stains in served.items()
    )
    return f"the neural network{'s' * (len(served) > 1)} {listing(names, 99)}"


def _tils(cohort: CohortFiles) -> Iterator[str]:
    til, models = cohort.provenance["config"]["til"], cohort.provenance["models"]
    ran = [card.get("ran", cohort.provenance) for card in models.values() if card["task"] != "patches"]
    yield (
        f"Tumour regions and nuclei were found by {_networks(cohort, 'til', 'tissue', 'cells')}, in "
        f"{listing(dict.fromkeys(one['precision'] for one in ran))} precision."
    )
    if speck := til["min_tumor_mm2"]:
        yield f"Pieces of predicted tumour smaller than {speck:g} mm² counted as neither tumour nor stroma."
    if focus := til["min_focus_mm2"]:
        yield (
            f"A group of nests counted as tumour if it had {focus:g} mm², or {percent(border.FOCUS_SHARE)} "
            "of the tissue."
        )
    yield (
        f"The tumour's border closed over gaps of up to {2 * til['margin_um']:g} µm between nests, took in "
        f"what they enclosed, and had a rim of {border.RIM_UM} µm. In tissue narrower than "
        f"{border.NARROWEST_TISSUE_UM / 1000:g} mm it lay {til['margin_um']:g} µm from the tumour. Outlines "
        "of the tumour, where supplied, overruled it."
    )
    constant = (cohort.refit and cohort.refit.scale_per_mm2) or til["scale_per_mm2"]
    yield (
        "Stromal tumour-infiltrating lymphocytes (TILs) were counted in all the stroma within the border, "
        "with no choice of hot spots, and expressed per mm². The TIL score puts that density on the "
        f"pathologists' scale, as {FORMULA.format(constant=constant)}. A score needed at least "
        f"{til['min_stroma_mm2']:g} mm² of such stroma. Its interval comes from a block bootstrap, and "
        "describes variation across the tissue, not the networks' error. Densities were also taken inside "
        f"the tumour, in the stroma up to {border.OUTER_MARGIN_UM} µm outside the border (the outer "
        "margin), and in bands of distance from the tumour's edge with the stroma."
    )
    if til["score_frozen"]:
        yield "Frozen sections, if any, were scored too."


def _ratios(cohort: CohortFiles) -> Iterator[str]:
    networks = _networks(cohort, "ratios", "patches")
    yield f"For the tissue ratios, patches that were over half tissue were classed by {networks}."
    yield (
        "The model's card maps its classes to tumour, stroma, immune cells, necrosis, other tissue and "
        "background, and each patch counted by its area of usable tissue. The ratios are immune cells to "
        "tumour, to stroma and to necrosis; tumour to stroma; and stroma, immune cells and tumour to all "
        "tissue but background. A ratio with a denominator of zero was left empty."
    )


def _dab(cohort: CohortFiles) -> Iterator[str]:
    dab = cohort.provenance["config"]["dab"]
    yield (
        f"On {listing(cohort.stains_with('dab'), 99)}, DAB was separated from haematoxylin by colour "
        "deconvolution with Ruifrok and Johnston's vectors, after correction for the colour of each slide's "
        f"glass. A brown pixel was positive from a DAB optical density of {dab['threshold']:g}. Positive "
        f"cells were the centres of stained discs and rings at least {dab['min_cell_um']:g} µm wide and "
        f"{dab['cell_spacing_um']:g} µm apart. Both were expressed per area of usable tissue."
    )
