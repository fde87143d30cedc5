"""Parse the XML of ASAP and of Aperio ImageScope."""

import re
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from histosurv.annotations.outlines import Drawn, Outline, rectangle, ring
from histosurv.annotations.settings import NEGATIVE_PEN, AnnotationSettings

ASAP_WITHOUT_AREA = {"Dot", "PointSet", "Measurement"}
IMAGESCOPE_RECTANGLE, IMAGESCOPE_ELLIPSE = "1", "2"
IMAGESCOPE_WITH_AREA = {"0", IMAGESCOPE_RECTANGLE, IMAGESCOPE_ELLIPSE}
IMAGESCOPE_ANALYSIS_LAYER = "3"


def parse_xml(content: bytes, settings: AnnotationSettings) -> list[Drawn]:
    root = ElementTree.fromstring(content)
    if root.tag == "ASAP_Annotations":
        return list(_asap(root, settings))
    # HALO's files have the same root, but `V` for a vertex.
    if root.tag != "Annotations" or root.find(".//V") is not None:
        raise ValueError("it is XML, but from neither ASAP nor ImageScope")
    layers = [layer for layer in root.iter("Annotation") if layer.get("Type") != IMAGESCOPE_ANALYSIS_LAYER]
    return [drawn for layer in layers for drawn in _imagescope(layer, settings)]


def _vertices(elements: Iterable[Element]) -> np.ndarray:
    # Both viewers write a decimal comma where the system's language has one.
    return ring([[float(each.attrib[axis].replace(",", ".")) for axis in "XY"] for each in elements])


def _asap(root: Element, settings: AnnotationSettings) -> Iterator[Drawn]:
    parents = {group.get("Name", ""): group.get("PartOfGroup", "") for group in root.iter("Group")}
    for annotation in root.iter("Annotation"):
        in_order = sorted(annotation.iter("Coordinate"), key=lambda each: int(each.get("Order", 0)))
        points = _vertices(in_order)
        if annotation.get("Type") in ASAP_WITHOUT_AREA or len(points) < 3:
            continue
        group = annotation.get("PartOfGroup", "None")
        if settings.role(group) is None and settings.role(parents.get(group, "")):
            group = parents[group]
        yield Drawn(Outline([points]), "" if group == "None" else group, (annotation.get("Name", ""),))


def _imagescope(layer: Element, settings: AnnotationSettings) -> Iterator[Drawn]:
    name = layer.get("Name", "")
    name = "" if re.fullmatch(r"Layer \d+", name) and not settings.role(name) else name
    labels = [
        each.get(key, "") for each in layer.findall("Attributes/Attribute") for key in ("Value", "Name")
    ]
    layer_role = settings.role(name or next(filter(settings.role, labels), ""))
    regions = [(region, _imagescope_ring(region)) for region in layer.iter("Region")]
    regions = [(region, points) for region, points in regions if len(points) >= 3]
    negative = [points for region, points in regions if region.get("NegativeROA") == "1"]
    by_class: dict[str, list[np.ndarray]] = {}
    for region, points in regions:
        if region.get("NegativeROA") != "1":
            text = region.get("Text", "")
            by_class.setdefault(text if settings.role(text) else name, []).append(points)
    # The negative pen takes out of its own layer. In a layer of necrosis, say, it marks what is not necrosis.
    cuts_holes = layer_role not in (None, "score")
    for class_name, shells in by_class.items():
        yield Drawn(Outline(shells, negative if cuts_holes else []), class_name, tuple(labels))
    if negative and not cuts_holes:
        yield Drawn(Outline(negative), NEGATIVE_PEN)


def _imagescope_ring(region: Element) -> np.ndarray:
    points, kind = _vertices(region.iter("Vertex")), region.get("Type", "0")
    if kind not in IMAGESCOPE_WITH_AREA:
        return points[:0]
    # Two vertices are opposite corners. Outlines with more can carry either type too, and are as drawn.
    if len(points) == 2 and kind == IMAGESCOPE_RECTANGLE:
        return rectangle(points)
    if len(points) == 2 and kind == IMAGESCOPE_ELLIPSE:
        angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
        return points.mean(axis=0) + (points[1] - points[0]) / 2 * np.c_[np.cos(angles), np.sin(angles)]
    return points
