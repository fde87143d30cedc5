"""What made the results: networks, software and settings."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from histosurv.report.chapters.columns import CLASS_FIGURES, accuracies, from_rows, table, words
from histosurv.report.cohort_files import stain_name
from histosurv.report.document import Block, Bullets, Section, Text
from histosurv.report.wording import file_name, listing, message
from histosurv.survival.wording import count

RESEARCH_ONLY = "For research use only: not for diagnosis, or for decisions about a patient's care."


def licence_sentence(models: Mapping[str, Any]) -> str:
    verdicts = {
        False: "are for non-commercial use only",
        None: "do not say whether commercial use is allowed",
    }
    names = {
        verdict: [
            f"“{card['name']}” ({card['licence']})"
            for card in models.values()
            if card["commercial_use"] is allowed
        ]
        for allowed, verdict in verdicts.items()
    }
    return " ".join(
        f"The weights of {listing(dict.fromkeys(found), 99)} {verdict}."
        for verdict, found in names.items()
        if found
    )


def chapter(provenance: Mapping[str, Any]) -> Section:
    files = sum(len(parts) for parts in provenance["slides"].values())
    ran = f"ran the networks on {provenance['device']}, in {provenance['precision']} precision"
    run = (
        f"histosurv {provenance['histosurv']} {ran if provenance['models'] else 'ran no network'}. "
        "provenance/provenance.json, among the results, holds all of "
        f"this section and the name, size and modification time of {count(files, 'slide file')}."
    )
    cards = [
        _card(key, card, [stain for stain, roles in provenance["roles"].items() if key in roles.values()], n)
        for n, (key, card) in enumerate(provenance["models"].items(), 1)
    ]
    return Section(
        "Provenance",
        [Text(f"{run} {RESEARCH_ONLY}"), *cards, software(provenance["versions"], provenance["config"])],
    )


def _card(role: str, card: Mapping[str, Any], stains: list[str], number: int) -> Section:
    ran = card.get("ran")
    sources = "; ".join(f"{data['name']} ({data['credit']}; {data['licence']})" for data in card["data"])
    blocks: list[Block] = [
        Bullets(
            [
                ("Network:", f"{card['architecture']}, for {card['task']} at {card['mpp']} µm per pixel."),
                *([("Ran on:", "{device}, in {precision} precision".format(**ran))] if ran else []),
                ("Stains:", listing(map(stain_name, stains), 99) or "none"),
                *_roles(card),
                ("Learned from:", sources or "not stated"),
                ("Limits:", message(card.get("limits")) or "not stated"),
                ("Licence:", card["licence"]),
                ("Hash:", card["hash"]),
            ]
        )
    ]
    if not card["commercial_use"]:
        blocks.append(Text(licence_sentence({role: card}), "warning"))
    # A stain's name may leave nothing that a file's name can hold.
    blocks += _accuracy(f"accuracy-{file_name(role)}" + f"-{number}" * ("." in role), card)
    return Section(f"The {role} model" + f": {card['name']}" * (card["name"] != role), blocks)


def _accuracy(name: str, card: Mapping[str, Any]) -> Iterator[Block]:
    """A patch model has several figures for each class, which get a table of their own."""
    measured, classes = card["measured"], card["classes"] if card["task"] == "patches" else []
    by_class = {f"{metric}_{one}" for metric in CLASS_FIGURES for one in classes}
    metrics = dict.fromkeys(metric for figures in measured.values() for metric in figures)
    if not metrics:
        yield Text("The card states no measured accuracy.", "warning")
    if overall := [metric for metric in metrics if metric not in by_class]:
        columns = [accuracies(dataset, map(figures.get, overall)) for dataset, figures in measured.items()]
        caption = "Accuracy on test data, as the card states it."
        if "folder" not in card or card.get("kept_start"):
            caption += " It was not measured on this cohort's slides."
        yield table(name, caption, [words("Metric", overall), *columns])
    for number, (dataset, figures) in enumerate(measured.items(), 1):
        if by_class & figures.keys():
            columns = [
                accuracies(title, (figures.get(f"{metric}_{one}") for one in classes))
                for metric, title in CLASS_FIGURES.items()
            ]
            yield table(
                f"{name}-classes-{number}", f"Each class on “{dataset}”.", [words("Class", classes), *columns]
            )


def _roles(card: Mapping[str, Any]) -> list[tuple[str, str]]:
    if not card.get("roles"):
        return []
    roles = {name: card["roles"].get(name, "other") for name in card["classes"]}
    renamed = [f"{name} is {role}" for name, role in roles.items() if name != role]
    return [("Classes:", listing(roles, 99)), *[("In the ratios:", "; ".join(renamed))] * bool(renamed)]


def software(versions: Mapping[str, str], settings: Mapping[str, Any]) -> Section:
    caption = "The settings used, defaults included. Those left empty are not listed."
    return Section(
        "Software and settings",
        [
            Text("; ".join(f"{package} {version}" for package, version in versions.items()) + "."),
            from_rows("settings", caption, ["Setting", "Value"], list(_flatten(settings))),
        ],
    )


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif value not in (None, [], ""):
            yield f"{prefix}{key}", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
