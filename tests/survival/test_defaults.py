import numpy as np
import pytest
from scipy.stats import false_discovery_control

from histosurv.config import Config
from histosurv.errors import HistosurvError
from histosurv.survival.origin import differences, origin_of


def test_each_default_marker_is_tested_on_the_patients_who_have_it(run, simulate):
    table, random = simulate(90), np.random.default_rng(0)
    have = {"til_score": slice(0, 30), "ratio_tumor_core_cd8": slice(20, 70), "dab_share_cd3": slice(45, 90)}
    measures = table[["patient_id"]].assign(
        til_density=np.nan, dab_share_cd20=np.nan, ratios_note="", cores=2
    )
    for name, rows in have.items():
        measures[name] = measures["cores"][rows] * random.random(rows.stop - rows.start)
    analysis = run(table, measures)
    markers = analysis["markers"].set_index("marker")
    assert analysis.summary["patients"] == 90 and not analysis.summary["models"]["without_score"]
    assert markers["n"].to_dict() == {name: rows.stop - rows.start for name, rows in have.items()}
    np.testing.assert_allclose(markers["q"], false_discovery_control(markers["p"]))
    assert not any("cd20" in name or "til_density" in name for name in analysis.declined)
    assert (
        "Not tested, as no patient has a value: `til_density`, `dab_share_cd20`." in analysis.summary["notes"]
    )


def test_features_learned_from_outcomes_are_refused_in_a_plain_table(run, simulate):
    table = simulate(40).rename(columns={"f_0": "plh_outcome_label_1"})
    for role in ("markers", "features"):
        with pytest.raises(HistosurvError, match="Analyse them in their project"):
            run(table, **{role: "plh_*"})


def project(models=None, **sections):
    config = Config.model_validate(sections).model_dump(mode="json")
    keys = {"tissue": "t", "cells": "c", "patches": "p", "patches.IHC": "i"} | (models or {})
    return {"models": keys} | {
        name: config[name] for name in ("qc", "til", "grades", "ratios", "dab", "pathomics")
    }


@pytest.mark.parametrize(
    ("column", "harmless", "harmful"),
    [
        ("til_score", project({"patches": "x"}, dab={"threshold": 1}), project({"cells": "x"})),
        ("til_density", project({"grades": "x"}), project(til={"margin_um": 100})),
        ("til_score", project(til={"lymphocyte_um2": 100}), project(til={"scale_per_mm2": 123})),
        ("til_area_percent", project(til={"scale_per_mm2": 123}), project(til={"lymphocyte_um2": 100})),
        ("dab_share_cd8", project({"cells": "x", "patches.IHC": "x"}), project(dab={"threshold": 1})),
        ("ratio_tumor_core", project({"patches.IHC": "x"}), project({"patches": "x"})),
        (
            "ratio_tumor_core_cd8",
            project({"patches.CD-8": "i", "patches.IHC": "x"}),
            project({"patches.CD8": "x"}),
        ),
        ("plh_outcome_label_1", project({"pathomics": "p", "patches": "x"}), project({"pathomics": "x"})),
        ("bow_outcome_label_1", project(pathomics={"horizon_years": 2}), project(pathomics={"patch_um": 99})),
    ],
)
def test_a_frozen_model_is_compared_on_what_made_its_own_inputs(column, harmless, harmful):
    frozen = origin_of([column], project())
    assert not differences(frozen, harmless)
    assert len(differences(frozen, harmful)) == 1


def test_settings_are_compared_before_a_model_is_trained():
    frozen, planned = origin_of(["til_score"], project()), project({"tissue": None}, til={"margin_um": 100})
    assert differences(frozen, planned) == ["til.margin_um was 250.0 and is 100.0"]


def test_a_model_from_before_the_tumours_border_is_refused():
    til = {"margin_um": 250.0, "min_tumor_mm2": 0.002, "min_stroma_mm2": 0.01, "lymphocyte_um2": 64.0}
    (why,) = differences({"format": 2, "models": {"tissue": "t", "cells": "c"}, "til": til}, project())
    assert "fit it anew" in why


def test_a_model_from_before_a_setting_existed_had_its_default():
    old = {"models": {"tissue": "t", "cells": "c"}, "til": project()["til"], "qc": project()["qc"]}
    del old["til"]["margin_um"]
    assert not differences(old, project(dab={"threshold": 1}))
    assert differences(old, project(til={"margin_um": 100})) == ["til.margin_um was 250.0 and is 100.0"]
    assert "does not make" in differences(old, {"models": {}, "qc": old["qc"]})[0]
