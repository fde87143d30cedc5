"""The `annotations:` section: what each class of outline means."""

import re
from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from histosurv.settings import Section

Role = Literal["border", "score", "exclude", "ignore", "tumor", "stroma"]
ROLES: tuple[Role, ...] = get_args(Role)

# The classes of our own export, by region. They have no colon, at which QuPath would split them.
EXPORTED = {
    name: f"histosurv {name}" for name in ("tumor", "stroma", "excluded", "border", "margin", "necrosis")
}

NEGATIVE_PEN = "negative pen"

BUILT_IN: dict[Role, tuple[str, ...]] = {
    "border": tuple(
        f"{kind} {tumor} {part}".strip()
        for kind in ("", "invasive")
        for tumor in ("tumor", "tumors", "carcinoma", "cancer")
        for part in ("", "border", "boundary", "outline", "area", "region", "bed", "bulk", "nest", "nests")
    ),
    "score": ("roi", "region"),
    "exclude": (
        *("ignore", "exclude", "excluded", "exclusion", NEGATIVE_PEN),
        *("artefact", "artifact", "necrosis", "dcis", "fold", "blur", "ink"),
    ),
    "ignore": tuple(exported for name, exported in EXPORTED.items() if name != "tumor"),
    "tumor": (EXPORTED["tumor"],),
    "stroma": ("stroma", "tumor stroma", "tumor associated stroma", "inflamed stroma"),
}


def plain(name: str) -> str:
    """A class name without its case, spare spaces, or the star of QuPath's `Ignore*` and `Region*`."""
    return " ".join(name.casefold().split()).removesuffix("*")


class AnnotationSettings(Section):
    """What the classes in annotation files mean. These lists add to the built-in names, and overrule them."""

    border: list[str] = Field(default=[])
    """Classes that give the tumour's border, as one outline or as nests. Built in: Tumor and its like."""
    score: list[str] = Field(default=[])
    """Classes outside which nothing is measured. Built in: ROI, Region*."""
    exclude: list[str] = Field(default=[])
    """Classes left out of every measure. Built in: Ignore*, Exclude, Artefact, Necrosis, DCIS and others."""
    ignore: list[str] = Field(default=[])
    """Classes that have no effect."""
    tumor: list[str] = Field(default=[])
    """Classes that replace the predicted tumour. Built in: `histosurv tumor`, from the exported file."""
    stroma: list[str] = Field(default=[])
    """Classes that count as stroma whatever was predicted. Built in: Stroma."""
    unclassified: Literal["border", "score", "exclude", "ignore"] = "score"
    """What an outline without a class means."""

    @field_validator(*ROLES, mode="before")
    @classmethod
    def _as_names(cls, value: Any) -> Any:
        names = value if isinstance(value, list | tuple) else [] if value is None else [value]
        return [str(name) if type(name) is int else name for name in names]

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        for role in ROLES:
            for name in getattr(self, role):
                if (first := self.listed_role(name)) != role:
                    raise ValueError(f"the class `{name}` is in both `{first}` and `{role}`; keep one")
        return self

    def listed_role(self, name: str) -> Role | None:
        """The role that the user gave this class."""
        return next((role for role in ROLES if plain(name) in map(plain, getattr(self, role))), None)

    def role(self, name: str) -> Role | None:
        """The role of a class, or None if it is unknown. `ROI 2` falls back on `ROI`."""
        for form in (plain(name), plain(name).rstrip("0123456789").rstrip(" _-")):
            spelled = " ".join(re.split(r"[ _-]+", form)).replace("tumour", "tumor")
            built_in = (role for role, names in BUILT_IN.items() if spelled in names)
            if role := self.listed_role(form) or next(built_in, None):
                return role
        return None
