"""Parse the XML of ASAP and of Aperio ImageScope."""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from histosurv.annotations.outlines import Drawn, Marked, Outline, RoleOf, is_closed, rectangle, ring
from histosurv.annotations.settings import NEGATIVE_PEN

ASAP_POINTS = {"Dot", "PointSet"}
ASAP_LINE = "Measurement"
IMAGESCOPE_RECTANGLE, IMAGESCOPE_ELLIPSE = "1", "2"
IMAGESCOPE_WITH_AREA = {"0", IMAGESCOPE_RECTANGLE, IMAGESCOPE_ELLIPSE}
IMAGESCOPE_ANALYSIS_LAYER = "3"


def parse_xml(content: bytes, role_of: RoleOf, marks: bool = False) -> list[Drawn | Marked]:
    """The outlines, and with `marks` ASAP's dots. Of an outline's names, `role_of` tells which is a class."""
    root = ElementTree.fromstring(content)
    if root.tag == "ASAP_Annotations":
        return list(_asap(root, role_of, marks))
    # HALO's files have the same root, but `V` for a vertex.
    if root.tag != "Annotations" or root.find(".//V") is not None:
        raise ValueError("it is XML, but from neither ASAP nor ImageScope")
    layers = [layer for layer in root.iter("Annotation") if layer.get("Type") != IMAGESCOPE_ANALYSIS_LAYER]
    return [drawn for layer in layers for drawn in _imagescope(layer, role_of)]


def _vertices(elements: Iterable[Element]) -> np.ndarray:
    # Both viewers write a decimal comma where the system's language has one.
    return ring([[float(each.attrib[axis].replace(",", ".")) for axis in "XY"] for each in elements])


def _asap(root: Element, role_of: RoleOf, marks: bool) -> Iterator[Drawn | Marked]:
    parents = {group.get("Name", ""): group.get("PartOfGroup", "") for group in root.iter("Group")}
    for annotation in root.iter("Annotation"):
        in_order = sorted(annotation.iter("Coordinate"), key=lambda each: int(each.get("Order", 0)))
        points = _vertices(in_order)
        group = annotation.get("PartOfGroup", "None")
        if role_of(group) is None and role_of(parents.get(group, "")):
            group = parents[group]
        class_name, labels = "" if group == "None" else group, (annotation.get("Name", ""),)
        if annotation.get("Type") in ASAP_POINTS:
            if marks:
                yield Marked(points, class_name, labels)
        elif len(points) >= 3 and (annotation.get("Type") != ASAP_LINE or is_closed(points)):
            yield Drawn(Outline([points]), class_name, labels)


def _imagescope(layer: Element, role_of: RoleOf) -> Iterator[Drawn]:
    name = layer.get("Name", "")
    name = "" if re.fullmatch(r"Layer \d+", name) and not role_of(name) else name
    labels = [
        each.get(key, "") for each in layer.findall("Attributes/Attribute") for key in ("Value", "Name")
    ]
    layer_role = role_of(name or next(filter(role_of, labels), ""))
    regions = [(region, _imagescope_ring(region)) for region in layer.iter("Region")]
    regions = [(region, points) for region, points in regions if len(points) >= 3]
    negative = [points for region, points in regions if region.get("NegativeROA") == "1"]
    by_class: dict[str, list[np.ndarray]] = {}
    for region, points in regions:
        if region.get("NegativeROA") != "1":
            text = region.get("Text", "")
            by_class.setdefault(text if role_of(text) else name, []).append(points)
    # The negative pen takes out of its own layer. In a layer of necrosis, say, it marks what is not necrosis.
    cuts_holes = layer_role not in (None, "score", "border")
    for class_name, shells in by_class.items():
        yield Drawn(Outline(shells, negative if cuts_holes else []), class_name, tuple(labels))
    if negative and not cuts_holes:
        yield Drawn(Outline(negative), NEGATIVE_PEN)


def _imagescope_ring(region: Element) -> np.ndarray:
    points, kind = _vertices(region.iter("Vertex")), region.get("Type", "0")
    if kind not in IMAGESCOPE_WITH_AREA:
        return points if is_closed(points) else points[:0]
    # Two vertices are opposite corners. Outlines with more can carry either type too, and are as drawn.
    if len(points) == 2 and kind == IMAGESCOPE_RECTANGLE:
        return rectangle(points)
    if len(points) == 2 and kind == IMAGESCOPE_ELLIPSE:
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        return points.mean(axis=0) + (points[1] - points[0]) / 2 * np.c_[np.cos(angles), np.sin(angles)]
    return points
