"""Read an annotation file and give each outline its role."""

from functools import cache
from pathlib import Path
from xml.etree.ElementTree import ParseError

from histosurv.annotations.outlines import Annotations, Drawn, Marked, Outline, RoleOf
from histosurv.annotations.qupath import parse_qupath
from histosurv.annotations.settings import EXPORTED, AnnotationSettings, Role, plain
from histosurv.annotations.xml_viewers import parse_xml
from histosurv.errors import HistosurvError

__all__ = ["Annotations", "from_qupath", "read_annotations", "read_objects"]

MAX_BYTES = 256_000_000
MAX_VERTICES = 5_000_000
GEOJSON_SUFFIXES = (".geojson", ".json")
MAKE_SMALLER = "export the annotations without detections, or simplify their outlines"


def read_annotations(path: Path, settings: AnnotationSettings) -> Annotations:
    """Read QuPath's GeoJSON, or the XML of ASAP or ImageScope."""
    drawn = [each for each in read_objects(path, settings.role) if isinstance(each, Drawn)]
    outlines = _by_role(drawn, settings, path)
    notes = [] if outlines else [f"{path.name} has no outline to score or exclude, so it changes nothing"]
    exported = _is_our_export(drawn, settings, path)
    if exported and outlines.setdefault("tumor", []) == []:
        notes = [f"{path.name} is an exported file without `{EXPORTED['tumor']}`, so the slide has no tumour"]
    return Annotations(str(path), from_qupath(path), outlines, notes, exported)


def from_qupath(path: Path) -> bool:
    return path.suffix.lower() in GEOJSON_SUFFIXES


def read_objects(
    path: Path, role_of: RoleOf, marks: bool = False, column: str = "annotations"
) -> list[Drawn | Marked]:
    """What the file holds, before it has a meaning. `column` of the slide sheet named it."""
    content = _content(path, column)
    try:
        return (parse_qupath if from_qupath(path) else parse_xml)(content, role_of, marks)
    except KeyError as error:
        raise HistosurvError(f"{path}: an object lacks its {error}; export the file again") from error
    except (
        ValueError,
        TypeError,
        AttributeError,
        LookupError,
        OverflowError,
        RecursionError,
        ParseError,
    ) as error:
        raise HistosurvError(f"{path} cannot be read as annotations: {error}; export it again") from error


def _content(path: Path, column: str) -> bytes:
    if not from_qupath(path) and path.suffix.lower() != ".xml":
        raise HistosurvError(
            f"{path}: annotations must be uncompressed .geojson or .json from QuPath "
            "(File > Export objects as GeoJSON), or .xml from ASAP or ImageScope"
        )
    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > MAX_BYTES
            content = b"" if too_large else file.read()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise HistosurvError(f"{path}: {error.strerror}; check the `{column}` column") from error
    if too_large:
        raise HistosurvError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB; {MAKE_SMALLER}")
    # Every vertex opens with this byte, so the count is known before parsing takes memory for them.
    if content.count(b"[" if from_qupath(path) else b"<") > MAX_VERTICES:
        raise HistosurvError(f"{path} is over the limit of {MAX_VERTICES:,} vertices; {MAKE_SMALLER}")
    return content


def _by_role(drawn: list[Drawn], settings: AnnotationSettings, path: Path) -> dict[Role, list[Outline]]:
    role_of = cache(settings.role)
    outlines: dict[Role, list[Outline]] = {}
    unknown = set()
    for each in drawn:
        if each.class_name.strip():
            role = role_of(each.class_name)
        else:
            role = next(filter(None, map(role_of, each.labels)), settings.unclassified)
        if role is None:
            unknown.add(each.class_name)
        elif role != "ignore":
            outlines.setdefault(role, []).append(each.outline)
    if unknown:
        names = ", ".join(f"`{name}`" for name in sorted(unknown)[:20])
        raise HistosurvError(
            f"{path}: no meaning is set for the class {names}; list each under `annotations.border`, "
            "`annotations.score`, `annotations.exclude` or `annotations.ignore` in the config"
        )
    return outlines


def _is_our_export(drawn: list[Drawn], settings: AnnotationSettings, path: Path) -> bool:
    """Whether this is our own export, edited, and so the whole truth about where the tumour is."""
    classes = {plain(name) for name in {each.class_name for each in drawn}}
    if classes.isdisjoint(EXPORTED.values()) or settings.role(EXPORTED["tumor"]) != "tumor":
        return False
    for name in sorted(classes & {"tumor", "tumour"}):
        if settings.listed_role(name) is None:
            raise HistosurvError(
                f"{path} is an exported file with outlines of the class `{name}` added, which could be more "
                f"tumour or its border; class them as `{EXPORTED['tumor']}` or `Tumor border`, "
                f"or list `{name}` under `annotations.tumor` or `annotations.border`"
            )
    return True
