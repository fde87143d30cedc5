"""The `annotations:` section: what each class of outline means."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from histosurv.settings import Section

Role = Literal["score", "exclude", "ignore", "tumor", "stroma"]
ROLES: tuple[Role, ...] = get_args(Role)

# The classes of our own export, by region. They have no colon, at which QuPath would split them.
EXPORTED = {"tumor": "histosurv tumor", "stroma": "histosurv stroma", "excluded": "histosurv excluded"}

NEGATIVE_PEN = "negative pen"

BUILT_IN: dict[Role, tuple[str, ...]] = {
    "score": ("tumor", "tumour", "invasive tumor", "invasive tumour", "roi", "region"),
    "exclude": (
        *("ignore", "exclude", "excluded", "exclusion", NEGATIVE_PEN),
        *("artefact", "artifact", "necrosis", "dcis", "fold", "blur", "ink"),
    ),
    "ignore": (EXPORTED["stroma"], EXPORTED["excluded"]),
    "tumor": (EXPORTED["tumor"],),
    "stroma": ("stroma",),
}


def plain(name: str) -> str:
    """A class name without its case, spare spaces, or the star of QuPath's `Ignore*` and `Region*`."""
    return " ".join(name.casefold().split()).removesuffix("*")


class AnnotationSettings(Section):
    """What the classes in annotation files mean. These lists add to the built-in names, and overrule them."""

    score: list[str] = Field(default=[])
    """Classes that outline where to score. Built in: Tumor, Invasive tumor, ROI, Region*."""
    exclude: list[str] = Field(default=[])
    """Classes left out of every measure. Built in: Ignore*, Exclude, Artefact, Necrosis, DCIS and others."""
    ignore: list[str] = Field(default=[])
    """Classes that have no effect."""
    tumor: list[str] = Field(default=[])
    """Classes that replace the predicted tumour. Built in: `histosurv tumor`, from the exported file."""
    stroma: list[str] = Field(default=[])
    """Classes that count as stroma whatever was predicted. Built in: Stroma."""
    unclassified: Literal["score", "exclude", "ignore"] = "score"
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
            built_in = (role for role, names in BUILT_IN.items() if form in names)
            if role := self.listed_role(form) or next(built_in, None):
                return role
        return None
