import json
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from histosurv.annotations import read
from histosurv.annotations.rasterize import Masks, rasterize
from histosurv.annotations.read import read_annotations
from histosurv.annotations.settings import AnnotationSettings
from histosurv.errors import HistosurvError


def square(start, end):
    return [[start, start], [end, start], [end, end], [start, end], [start, start]]


def feature(class_name=None, rings=None, **properties):
    if class_name:
        properties["classification"] = {"name": class_name}
    geometry = {"type": "Polygon", "coordinates": rings or [square(10, 50)]}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def line(points, class_name=None):
    return feature(class_name) | {"geometry": {"type": "LineString", "coordinates": points}}


def asap(points, kind="Polygon", group="None", groups=""):
    rows = [f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(points)]
    return (
        f'<ASAP_Annotations><Annotations><Annotation Name="Annotation 0" Type="{kind}" PartOfGroup="{group}">'
        f"<Coordinates>{''.join(rows)}</Coordinates></Annotation></Annotations>"
        f"<AnnotationGroups>{groups}</AnnotationGroups></ASAP_Annotations>"
    )


def region(points, kind=0, negative=0, text=""):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
    attributes = f'Type="{kind}" NegativeROA="{negative}" Text="{text}"'
    return f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"


def imagescope(*regions, name="", kind=4):
    layer = f'<Annotation Name="{name}" Type="{kind}"><Regions>{"".join(regions)}</Regions></Annotation>'
    return f"<Annotations>{layer}</Annotations>"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("annotations")

    def load(content, encoding="utf-8", **settings):
        path = folder / ("a.xml" if isinstance(content, str) else "a.geojson")
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
        return read_annotations(path, AnnotationSettings(**settings))

    return load


def areas(annotations):
    masks = vars(rasterize(annotations, (100, 100), 1, (0, 0)))
    return {role: mask.sum() for role, mask in masks.items() if mask is not None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        feature(),
        [feature("ROI")],
        line(square(10, 50)),
        line([*square(10, 50)[:4], [10, 13]]),
        feature() | {"geometry": {"type": "MultiLineString", "coordinates": [square(10, 50)]}},
        asap(square(10, 50), "Measurement"),
        imagescope(region(square(10, 50), kind=5)),
        {"type": "FeatureCollection", "features": [feature("Region*", objectType="annotation")]},
        feature()["geometry"],
        feature(rings=[[[*point, 0] for point in square(10, 50)]]),
        feature(objectType="tmaCore", rings=[square(0, 90)], childObjects=[feature()]),
        asap(square(10, 50)[:4]),
        asap([(f"{x},0", f"{y},0") for x, y in square(10, 50)], "Spline", "ROI 2"),
        asap(square(10, 50), group="left", groups='<Group Name="left" PartOfGroup="roi"/>'),
        imagescope(region(square(10, 50), text="see me"), name="Layer 1"),
        imagescope(region([(50, 10), (10, 50)], kind=1)),
    ],
)
def test_one_square_however_it_was_saved(load, content, encoding):
    assert areas(load(content, encoding)) == {"score": 1600}


def test_qupath_counts_from_the_bounds_and_the_others_from_level_0(load):
    shifted = [(x + 3000, y + 500) for x, y in square(10, 50)]
    expected = np.zeros((10, 10), bool)
    expected[1:5, 1:5] = True
    for content in (feature(), asap(shifted), imagescope(region(shifted))):
        assert np.array_equal(rasterize(load(content), (10, 10), 10, (3000, 500)).score, expected)


def test_an_ellipse_is_given_by_two_corners(load):
    area = areas(load(imagescope(region([(10, 20), (90, 60)], kind=2))))["score"]
    assert area == pytest.approx(np.pi * 40 * 20, rel=0.01)


def test_the_negative_pen_takes_out_of_its_own_layer(load):
    regions = region(square(10, 50)), region(square(20, 30), negative=1)
    assert areas(load(imagescope(*regions))) == {"score": 1600, "exclude": 100}
    assert areas(load(imagescope(*regions, name="Tumor"))) == {"border": 1600, "exclude": 100}
    assert areas(load(imagescope(regions[1]))) == {"exclude": 100}
    assert areas(load(imagescope(*regions, name="Necrosis"))) == {"exclude": 1500}
    assert areas(load(imagescope(*regions, name="notes"), ignore="notes")) == {}


@pytest.mark.parametrize(
    "content",
    [
        [],
        feature("Other", objectType="detection"),
        feature("Other") | {"id": "PathCellObject"},
        line(square(1, 9)[:3], "Other"),
        line(square(1, 9)[:2], "Tumor"),
        feature("Other") | {"geometry": {"type": "MultiPoint", "coordinates": square(1, 9)}},
        asap(square(10, 50), "PointSet", "mitoses"),
        imagescope(region([(1, 1), (9, 9)], kind=3), region([(1, 1), (9, 9)], kind=4)),
        imagescope(region(square(10, 50)), name="Nuclear v9", kind=3),
    ],
)
def test_points_rulers_and_detections_are_not_regions(load, content):
    annotations = load(content)
    assert rasterize(annotations, (9, 9), 1, (0, 0)) == Masks()
    assert "changes nothing" in annotations.notes[0]


@pytest.mark.parametrize(
    ("content", "settings", "role"),
    [
        (feature("Ignore*"), {}, "exclude"),
        (feature(" NECROSIS "), {"exclude": ["fat"]}, "exclude"),
        (feature("Fat"), {"exclude": "fat"}, "exclude"),
        (feature("DCIS"), {"score": ["dcis"]}, "score"),
        (feature("Tumor"), {"tumor": ["Tumor"]}, "tumor"),
        (feature("Stroma"), {}, "stroma"),
        (feature("2"), {"exclude": [2]}, "exclude"),
        (feature(name="necrosis"), {}, "exclude"),
        (feature(name="left part"), {}, "score"),
        (feature("Tumor", name="necrosis"), {}, "border"),
        (feature("TUMOUR_2"), {}, "border"),
        (feature("Invasive-carcinoma"), {}, "border"),
        (feature("tumour border"), {}, "border"),
        (feature("Tumour-associated stroma"), {}, "stroma"),
        (feature("Tumor"), {"score": "tumor"}, "score"),
        (feature(), {"unclassified": "border"}, "border"),
        (line(square(10, 50), "Tumor"), {}, "border"),
        (asap(square(10, 50), group="tumor"), {}, "border"),
        (imagescope(region(square(10, 50)), name="Tumour"), {}, "border"),
        (feature(), {"unclassified": "exclude"}, "exclude"),
        (imagescope(region(square(10, 50), text="dcis")), {}, "exclude"),
    ],
)
def test_roles(load, content, settings, role):
    assert areas(load(content, **settings)) == {role: 1600}


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ("Stroma", "Tumor", {"stroma": 6000, "border": 400}),
        ("Tumor", "Stroma", {"stroma": 400, "border": 6400}),
        ("Necrosis", "Tumor", {"exclude": 6000, "border": 400}),
        ("Necrosis", "Stroma", {"exclude": 6000, "stroma": 400}),
        ("Stroma", "Ignore*", {"stroma": 6000, "exclude": 400}),
    ],
)
def test_the_inner_outline_wins(load, outer, inner, expected):
    rings = {outer: square(10, 90), inner: square(30, 50)}
    features = [feature(name, [ring]) for name, ring in rings.items()]
    layers = imagescope(*(region(ring, text=name) for name, ring in rings.items()))
    for content in (features, features[::-1], layers):
        assert areas(load(content)) == expected


def test_an_exclusion_keeps_what_it_cuts_off_a_smaller_outline(load):
    content = [feature("Ignore*", [square(40, 100)]), feature("Tumor", [square(10, 50)])]
    assert areas(load(content))["exclude"] == 3600


def test_unknown_classes_are_all_named_with_the_setting(load):
    derived = feature(classification={"names": ["Tumor", "Positive"]})
    with pytest.raises(HistosurvError, match=r"`Region of doubt`, `Tumor: Positive`.*annotations\.exclude"):
        load([feature("Region of doubt"), derived, feature("Tumor")])


def test_a_class_cannot_have_two_roles():
    with pytest.raises(ValidationError, match="both `score` and `exclude`"):
        AnnotationSettings(score=["Fat"], exclude=["fat"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no element found"),
        (asap(square(1, 9))[:-30], "cannot be read"),
        ("<annotations><ndpviewstate/></annotations>", "neither ASAP nor ImageScope"),
        ('<Annotations><Annotation><Region><V X="1" Y="1"/></Region></Annotation></Annotations>', "neither"),
        (asap([("left", 1)] * 3), "left"),
        (line(square(1, 9)[:4], "Tumor"), "from x 1, y 1 .* does not end where it began"),
        ({"slide": "a"}, "not GeoJSON"),
        ({"type": "Feature"}, "lacks its 'geometry'"),
        (feature(rings=[[[0, 0], [9, float("nan")], [9, 9]]]), "not a pair of pixel positions"),
    ],
)
def test_a_bad_file_names_its_cause(load, content, cause):
    with pytest.raises(HistosurvError, match=cause):
        load(content)


def test_missing_files_and_other_formats(tmp_path):
    for name, cause in [("a.geojson", "No such file"), ("a.qpdata", "Export objects as GeoJSON")]:
        with pytest.raises(HistosurvError, match=cause):
            read_annotations(tmp_path / name, AnnotationSettings())


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_VERTICES"])
@pytest.mark.parametrize("content", [feature(), asap(square(1, 9))])
def test_limits(load, monkeypatch, limit, content):
    monkeypatch.setattr(read, limit, 4)
    with pytest.raises(HistosurvError, match="over the limit"):
        load(content)


JUNK = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["name", "names"]), inner),
)


@given(st.sampled_from(["coordinates", "classification", "objectType", "childObjects", "name"]), JUNK)
def test_junk_is_read_or_refused_and_never_crashes(load, key, junk):
    content = feature()
    content["geometry" if key == "coordinates" else "properties"][key] = junk
    try:
        assert set(areas(load(content))) <= {"score"}
    except HistosurvError as error:
        assert "a.geojson" in str(error)


def real_areas(path, cell_px, **settings):
    masks = rasterize(read_annotations(path, AnnotationSettings(**settings)), (3000, 3000), cell_px, (0, 0))
    return {role: mask.sum() * cell_px**2 for role, mask in vars(masks).items() if mask is not None}


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "cell_px"),
    [("qupath_hole.geojson", 8), ("qupath_collection.geojson", 4), ("qupath_list.json", 64)],
)
def test_files_saved_by_qupath(public, name, cell_px):
    path = public / "data" / "annotations" / name
    saved = json.loads(path.read_text())
    features = saved if isinstance(saved, list) else saved.get("features", [saved])
    truth = shapely.union_all([shapely.geometry.shape(each["geometry"]) for each in features]).area
    assert real_areas(path, cell_px, score=["Invborder", "Tumor"]) == {
        "score": pytest.approx(truth, rel=0.02)
    }


@pytest.mark.realdata
def test_files_saved_by_imagescope_asap_and_a_cell_detector(public):
    folder = public / "data" / "annotations"
    stated = [float(each.get("Area")) for each in ElementTree.parse(folder / "imagescope.xml").iter("Region")]
    found = real_areas(folder / "imagescope.xml", 32, exclude="CaP")
    assert found == pytest.approx({"exclude": sum(stated[:2]), "score": sum(stated[2:])}, rel=0.01)
    assert real_areas(folder / "qupath_cells.geojson", 8) == {}
    settings = AnnotationSettings(score="malignant", exclude="benign")
    for name, counts in [("asap_polygons.xml", [2, 2]), ("asap_detection.xml", [22, 1])]:
        outlines = read_annotations(folder / name, settings).outlines
        assert [len(outlines["score"]), len(outlines["exclude"])] == counts
