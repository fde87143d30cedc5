"""Parse the GeoJSON of QuPath 0.2 and later."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from histosurv.annotations.outlines import Drawn, Marked, Outline, RoleOf, centre, is_closed, ring

# QuPath 0.2 kept the kind of object in `id`.
DETECTIONS = {"detection", "cell", "PathDetectionObject", "PathCellObject"}
NOT_REGIONS = DETECTIONS | {
    *("tile", "tmaCore", "tma_core", "root"),
    *("PathTileObject", "TMACoreObject", "PathRootObject"),
}
POINTS = {"Point", "MultiPoint"}


def parse_qupath(content: bytes, role_of: RoleOf, marks: bool = False) -> list[Drawn | Marked]:
    """The outlines of a feature collection, a list of features, one feature or a bare geometry.

    With `marks`, its points and detections too.
    """
    return [each for feature in _features(json.loads(content)) for each in _objects(feature, role_of, marks)]


def _features(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, list):
        for child in node:
            yield from _features(child)
    elif not isinstance(node, dict) or "type" not in node:
        raise ValueError("it is JSON, but not GeoJSON")
    elif node["type"] == "FeatureCollection":
        yield from _features(node["features"])
    elif node["type"] == "Feature":
        yield node
        yield from _features((node.get("properties") or {}).get("childObjects") or [])
    else:
        yield {"geometry": node}


def _objects(feature: dict[str, Any], role_of: RoleOf, marks: bool) -> Iterator[Drawn | Marked]:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    detected = kind in DETECTIONS
    if (kind in NOT_REGIONS and not (marks and detected)) or feature["geometry"] is None:
        return
    class_name, name = _class_name(properties.get("classification")), str(properties.get("name") or "")
    geometry = feature.get("nucleusGeometry") or feature["geometry"]
    needs_area = not marks and role_of(class_name or name) not in (None, "ignore")
    outlines = list(_outlines(geometry, needs_area))
    if marks and geometry["type"] in POINTS:
        vertices = [geometry["coordinates"]] if geometry["type"] == "Point" else geometry["coordinates"]
        yield Marked(ring(vertices), class_name, (name,), detected)
    elif detected and outlines:
        corners = np.concatenate([outline.shells[0] for outline in outlines])
        yield Marked(centre(corners), class_name, (name,), detected)
    else:
        yield from (Drawn(outline, class_name, (name,), len(outlines) == 1) for outline in outlines)


def _class_name(classification: Any) -> str:
    if isinstance(classification, dict):
        classification = classification.get("names") or classification.get("name")
    return ": ".join(classification) if isinstance(classification, list) else str(classification or "")


def _outlines(geometry: dict[str, Any], needs_area: bool) -> Iterator[Outline]:
    """`needs_area` if its class has a meaning, which an open line would lose unseen."""
    kind = geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _outlines(part, needs_area)
    elif kind in ("Polygon", "MultiPolygon"):
        for polygon in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            rings = [ring(vertices) for vertices in polygon]
            if rings and len(rings[0]) >= 3:
                yield Outline(rings[:1], [hole for hole in rings[1:] if len(hole) >= 3])
    elif kind in ("LineString", "MultiLineString"):
        for line in map(ring, [geometry["coordinates"]] if kind == "LineString" else geometry["coordinates"]):
            if is_closed(line):
                yield Outline([line])
            # Two vertices are a ruler or an arrow.
            elif needs_area and len(line) > 2:
                raise ValueError(
                    f"the line from x {line[0, 0]:.0f}, y {line[0, 1]:.0f} has the class of a region, but "
                    "does not end where it began, so it has no inside; close it, or take its class away"
                )
    elif kind not in POINTS:
        raise ValueError(f"`{kind}` is not a kind of GeoJSON geometry")
