"""What a report says, apart from how it looks. Every string is plain text, never markup."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

SIMULATED = (
    "This cohort is simulated. Its slides, patients and outcomes were made by a program, to show how "
    "histosurv works. Nothing here is evidence about any disease."
)


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["body", "note", "warning"] = "body"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[tuple[str, str]]
    """A lead-in, set in bold, and what follows it."""


@dataclass(frozen=True)
class Facts:
    items: Sequence[tuple[str, str]]
    """A figure, set large, and what it is."""


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[str]
    numeric: bool = False

    def only(self, shown: Iterable[bool]) -> Column:
        """Blank in the other rows, where a value would be repeated."""
        return replace(
            self, cells=[cell if show else "" for cell, show in zip(self.cells, shown, strict=True)]
        )


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    columns: Sequence[Column]
    sortable: bool = False

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


@dataclass(frozen=True)
class Figure:
    svg: Path
    pdf: Path
    caption: str


@dataclass(frozen=True)
class Picture:
    row: int
    """The slide's row in the gallery's table."""
    title: str
    caption: str
    jpeg: bytes
    link: str


@dataclass(frozen=True)
class Gallery:
    """A table of slides and their pictures, which the page sorts and filters together."""

    table: Table
    pictures: Sequence[Picture]
    legend: Sequence[tuple[str, str]]
    """A colour and its meaning."""


@dataclass(frozen=True)
class Images:
    """Pictures in a grid, numbered as one figure."""

    items: Sequence[tuple[str, bytes]]
    """A title and a JPEG."""
    caption: str
    legend: Sequence[tuple[str, str]] = ()
    """A colour and its meaning."""
    across: int = 4


@dataclass(frozen=True)
class Calculator:
    """A form that applies a Cox model. Only the page can show it."""

    model: dict[str, Any]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folder: str = ""
    """Keeps this section's table files apart from those of the same name in another."""


Block = Text | Bullets | Facts | Table | Figure | Images | Gallery | Calculator | Section


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section]
    simulated: bool = False

    @property
    def banner(self) -> str:
        return SIMULATED if self.simulated else ""


def walk(blocks: Sequence[Block], folder: Path = Path()) -> Iterator[tuple[Path, Block]]:
    """Every block in reading order, with the folder of its files."""
    for block in blocks:
        yield folder, block
        if isinstance(block, Section):
            yield from walk(block.blocks, folder / block.folder)
        elif isinstance(block, Gallery):
            yield folder, block.table


def labels(sections: Sequence[Section]) -> dict[int, str]:
    """By each block's `id`: Figure 3, Table 2, or a section's 4.1. Page and PDF share them."""
    found: dict[int, str] = {}
    for name, kinds in (("Table", (Table,)), ("Figure", (Figure, Images))):
        blocks = [block for _, block in walk(sections) if isinstance(block, kinds)]
        found |= {id(block): f"{name} {n}" for n, block in enumerate(blocks, 1)}

    def number_sections(blocks: Sequence[Block], prefix: str) -> None:
        for n, section in enumerate((block for block in blocks if isinstance(block, Section)), 1):
            found[id(section)] = f"{prefix}{n}"
            number_sections(section.blocks, f"{prefix}{n}.")

    number_sections(sections, "")
    return found
