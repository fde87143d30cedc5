"""Parse the GeoJSON of QuPath 0.2 and later."""

import json
from collections.abc import Iterator
from typing import Any

from histosurv.annotations.outlines import Drawn, Outline, ring

# QuPath 0.2 kept the kind of object in `id`.
NOT_REGIONS = {
    *("detection", "cell", "tile", "tmaCore", "tma_core", "root"),
    *("PathDetectionObject", "PathCellObject", "PathTileObject", "TMACoreObject", "PathRootObject"),
}
WITHOUT_AREA = {"Point", "MultiPoint", "LineString", "MultiLineString"}


def parse_qupath(content: bytes) -> list[Drawn]:
    """The outlines of a feature collection, a list of features, one feature or a bare geometry."""
    return list(_drawn(json.loads(content)))


def _drawn(node: Any) -> Iterator[Drawn]:
    if isinstance(node, list):
        for child in node:
            yield from _drawn(child)
    elif not isinstance(node, dict) or "type" not in node:
        raise ValueError("it is JSON, but not GeoJSON")
    elif node["type"] == "FeatureCollection":
        yield from _drawn(node["features"])
    elif node["type"] == "Feature":
        yield from _feature(node)
    else:
        yield from map(Drawn, _outlines(node))


def _feature(feature: dict[str, Any]) -> Iterator[Drawn]:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    if kind not in NOT_REGIONS and feature["geometry"] is not None:
        class_name, name = _class_name(properties.get("classification")), str(properties.get("name") or "")
        for outline in _outlines(feature["geometry"]):
            yield Drawn(outline, class_name, (name,))
    yield from _drawn(properties.get("childObjects") or [])


def _class_name(classification: Any) -> str:
    if isinstance(classification, dict):
        classification = classification.get("names") or classification.get("name")
    return ": ".join(classification) if isinstance(classification, list) else str(classification or "")


def _outlines(geometry: dict[str, Any]) -> Iterator[Outline]:
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _outlines(part)
    elif kind in ("Polygon", "MultiPolygon"):
        for polygon in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            rings = [ring(vertices) for vertices in polygon]
            if rings and len(rings[0]) >= 3:
                yield Outline(rings[:1], [hole for hole in rings[1:] if len(hole) >= 3])
    elif kind not in WITHOUT_AREA:
        raise ValueError(f"`{kind}` is not a kind of GeoJSON geometry")
