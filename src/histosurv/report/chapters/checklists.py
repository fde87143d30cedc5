"""REMARK and TRIPOD+AI: where this report answers each item, and what is left to the authors."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from histosurv.report.chapters.columns import from_rows
from histosurv.report.document import Figure, Section, Table, Text, labels, walk
from histosurv.report.wording import listing

ITEMS = Path(__file__).with_name("checklists.yaml")


def chapter(sections: Sequence[Section], has_models: bool) -> Section:
    """An item counts as filled only if `sections` really hold what it points to."""
    places = _places(sections)
    lists = yaml.safe_load(ITEMS.read_text(encoding="utf-8"))
    titles = ["Item", "Asks for", "This report gives", "The authors must add"]
    tables = [
        from_rows(name, lists[name]["title"], titles, [_row(item, places) for item in lists[name]["items"]])
        for name in (["remark", "tripod-ai"] if has_models else ["remark"])
    ]
    advice = "The items are in short, with the guidelines' own numbers. A journal will want its own form."
    if not has_models:
        advice += " TRIPOD+AI does not apply, as no prediction model was fitted."
    return Section("Reporting checklists", [Text(advice), *tables])


def _places(sections: Sequence[Section]) -> list[tuple[str, str]]:
    """The name of each section, table and figure, and how to refer to it."""
    numbers = labels(sections)
    places = []
    for _, block in walk(sections):
        match block:
            case Section():
                places.append((block.title, f"Section {numbers[id(block)]}"))
            case Table():
                places.append((block.name, numbers[id(block)]))
            case Figure():
                places.append((block.svg.stem, numbers[id(block)]))
    return places


def _row(item: dict[str, Any], places: list[tuple[str, str]]) -> tuple[str, str, str, str]:
    given = []
    for pattern, content in item.get("report", {}).items():
        if found := [label for name, label in places if fnmatchcase(name, pattern)]:
            given.append(f"{content} ({listing(found, 3)}).")
    if not given:
        return item["item"], item["asks"], "", item.get("otherwise", "All of it.")
    return item["item"], item["asks"], " ".join(given), item.get("authors", "Nothing.")
