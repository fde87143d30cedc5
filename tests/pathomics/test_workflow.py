"""The signature through the whole workflow, on slides in which dense lymphocytes mean a long life."""

import json
import shutil
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from patch_models import colour_dataset
from projects import configure, make_project, run_here, run_to_tables, set_row, write_outline
from slide_files import section, write_tiff

from histosurv.arrays.cores import COLUMNS, write_cores
from histosurv.commands.survival import predict
from histosurv.errors import HistosurvError
from histosurv.measures.compartments import Compartments, read_compartments, write_compartments
from histosurv.pathomics.settings import PathomicsSettings
from histosurv.pathomics.tissue import Tissue
from histosurv.runs.check import check_project
from histosurv.slides.store import Store
from histosurv.survival.folds import read_folds

PATIENTS = 48
PATHOMICS = {"patch_um": 74, "horizon_years": 3, "gradcam_patches": 0}
# Whole sites are held out, so that no outcome has a say in the folds.
SURVIVAL = {"site": "site", "folds": 3}


def run(root):
    """Up to the survival files. Drawing them takes longer than all the rest."""
    with patch("histosurv.report.endpoint.write_endpoint_report"):
        run_to_tables(root)
    return root / "results"


def write_cohort(root, patients, first_seed):
    (root / "scans").mkdir(parents=True)
    random, ids = np.random.default_rng(first_seed), [f"p{number:02}" for number in range(patients)]
    dense = np.arange(patients) % 2 == 0
    for number, name in enumerate(ids):
        drawn = section(450, 600, 9000 if dense[number] else 0, first_seed + number // 8)
        write_tiff(
            root / "scans" / f"{name}.tif",
            drawn.pixels[:: 1 - number // 2 % 2 * 2, :: 1 - number // 4 % 2 * 2],
        )
    paths = [f"scans/{name}.tif" for name in ids]
    pd.DataFrame({"slide_id": ids, "patient_id": ids, "path": paths}).to_csv(root / "slides.csv", index=False)
    days = np.where(dense, random.uniform(900, 4000, patients), random.uniform(30, 1200, patients)).round()
    dead = random.random(patients) < np.where(dense, 0.5, 0.9)
    follow_up = {"days": days, "dead": dead * 1, "site": [*"abc"] * (patients // 3)}
    # The clinical table spells the ids in its own way.
    pd.DataFrame(follow_up, [name.upper() for name in ids]).to_csv(
        root / "clinical.csv", index_label="patient_id"
    )
    clinical = {"path": "clinical.csv", "time": "days", "event": "dead"}
    configure(
        root, device="cpu", analyses=["pathomics"], clinical=clinical, pathomics=PATHOMICS, survival=SURVIVAL
    )
    return root


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    root = write_cohort(tmp_path_factory.mktemp("planted"), PATIENTS, 0)
    run(root)
    return root


@pytest.fixture
def project(planted, tmp_path):
    return shutil.copytree(planted, tmp_path / "copy")


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("later"), 18, 100)


def c_index(results, cohort="cross_validated"):
    table = pd.read_csv(results / "survival/overall/performance.csv")
    return table.query(f"model == 'signature' and cohort == '{cohort}' and metric == 'harrell_c'")[
        "value"
    ].item()


def document(path):
    return json.loads(path.read_bytes())


def features(results, name="overall"):
    return pd.read_parquet(results / "pathomics" / name / "features.parquet").set_index("patient_id")


def change_outcomes(root, change):
    table = pd.read_csv(root / "clinical.csv", index_col=0)
    change(table)
    table.to_csv(root / "clinical.csv")


def test_a_planted_pattern_is_found_and_gets_no_p(planted):
    results = planted / "results"
    assert c_index(results) > 0.7
    assert document(results / "pathomics/overall/signature.json")["accuracy"][0]["auc"] > 0.7
    assert pd.read_csv(results / "survival/overall/cox.csv")["p"].isna().all()
    assert (results / "survival/overall/nomogram.json").is_file()
    patients = pd.read_parquet(results / "cohort/patients.parquet")
    assert patients.filter(regex="^(plh|bow)_").dropna().shape == (PATIENTS, 206)


def test_shuffled_outcomes_give_a_c_near_one_half(project):
    def shuffle(table):
        table[["days", "dead"]] = table[["days", "dead"]].sample(frac=1, random_state=0).to_numpy()

    change_outcomes(project, shuffle)
    assert c_index(run(project)) == pytest.approx(0.5, abs=0.12)


def test_a_held_out_outcome_changes_nothing_that_its_fold_fitted(planted, project):
    folds = read_folds(planted / "results/folds/overall")
    patient = folds.folds[0].test["cross_validated"][0]

    def reverse(table):
        table.loc[patient, ["days", "dead"]] = [10, 1] if table.loc[patient, "days"] > 1096 else [4000, 0]

    def fitted(results, name):
        risks = pd.read_csv(results / "survival/overall/fold_predictions.csv").query(f"fold == '{name}'")
        files = (results / f"pathomics/overall/folds/{name}.{kind}" for kind in ("json", "parquet"))
        return [*(path.read_bytes() for path in files), risks["risk"].tolist()]

    change_outcomes(project, reverse)
    before, after = planted / "results", run(project)
    assert read_folds(after / "folds/overall") == folds
    for fold in folds.folds:
        same = [
            one == other
            for one, other in zip(fitted(before, fold.name), fitted(after, fold.name), strict=True)
        ]
        assert same == [patient not in fold.train] * 3


def test_a_frozen_signature_refits_nothing_and_refuses_other_settings(planted, later):
    model = planted / "results/survival/overall/model.json"
    configure(later, survival={"validate": str(model)}, pathomics=PATHOMICS | {"patch_um": 150})
    with pytest.raises(SystemExit, match=r"pathomics\.patch_um was 74"):
        run(later)
    configure(later, pathomics=PATHOMICS | {"horizon_years": 1, "gradcam_patches": 2})
    with patch("histosurv.pathomics.learner.fit_heads", side_effect=AssertionError):
        run_here(later)
    results = later / "results"
    assert document(results / "survival/overall/model.json") == document(model)
    assert c_index(results, "external") > 0.7
    summary = document(results / "pathomics/overall/signature.json")
    assert (summary["horizon_years"], len(summary["maps"]), len(summary["gradcam"])) == (3, 8, 2)


def test_a_frozen_signature_is_not_validated_on_a_table_of_features(planted, tmp_path):
    tables = [planted / "clinical.csv", planted / "results/pathomics/overall/features.csv"]
    with pytest.raises(HistosurvError, match="its own frozen patch model"):
        predict(planted / "results/survival/overall/model.json", tables, tmp_path, None, ["days"], "dead")


def test_a_fine_tuned_network_takes_one_split_and_travels_with_its_model(project, tmp_path):
    model = {"patch_px": 300, "input_px": 32, "architecture": {"encoder": "resnet18", "stages": 2}}
    changes = {
        "model": model,
        "pretrained": None,
        "steps": 50,
        "batch": 8,
        "checks": 1,
        "scanner_jitter": False,
    }
    configure(project, pathomics=PATHOMICS | {"recipe": "outcome", "set": changes, "inner_folds": 2})
    with pytest.raises(SystemExit, match="resampling: split"):
        run(project)
    configure(project, survival={"resampling": "split"})
    developed = run(project) / "survival/overall"
    assert document(developed / "model.json")["patch_model"]["model"]["kind"] == "network"

    # On the same slides, the frozen network must give the held-out patients the same features.
    folds = read_folds(project / "results/folds/overall")
    held_out, before = [name.lower() for name in folds.final.test["test"]], features(project / "results")
    frozen = shutil.copytree(developed, tmp_path / "frozen")
    configure(project, survival={"validate": str(frozen / "model.json")}, pathomics={"gradcam_patches": 1})
    after = features(run(project))
    pd.testing.assert_frame_equal(*(table.filter(like="plh_").loc[held_out] for table in (before, after)))
    (frozen / "patch_network/weights.safetensors").write_bytes(b"other")
    with pytest.raises(HistosurvError, match="another one"):
        check_project(project, print)

    # By no other way may it come back to the patients whom it learned from.
    network = str(shutil.copytree(developed / "patch_network", tmp_path / "network"))
    for models, pathomics in (
        ({"pathomics": network}, {}),
        ({"pathomics": network}, {"source": "model"}),
        ({}, {"recipe": "outcome", "set": {"start": network}}),
    ):
        configure(project, models=models, pathomics=pathomics, survival={"resampling": "split"})
        with pytest.raises(HistosurvError, match="learned from patients' outcomes"):
            check_project(project, print)


def test_a_models_own_probabilities_come_from_the_region_of_the_pooled_slides(project):
    write_outline(project / "left.geojson", 0, 0, 300, 450)
    for name in ("p00", "p01", "p02"):
        set_row(project, name, annotations="left.geojson")
    set_row(project, "p02", specimen="metastasis")
    configure(project, pathomics={"source": "model", "region": "annotated"}, clinical=None, survival=None)
    table = features(results := run(project), "all")
    patches = pd.read_parquet(results / "predictions/p00/patches/patches.parquet")
    counted = document(results / "pathomics/all/signature.json")["patches"]
    assert list(counted) == ["p00", "p01"] and 0 < counted["p00"] <= (patches["right"] <= 310).sum() < len(
        patches
    )
    assert table.shape[1] == 8 * 206 + 1 and table.filter(like="plh_").loc["p02":].isna().all(axis=None)
    assert "metastasis" in table.loc["p02", "pathomics_note"]
    assert table.loc["p03", "pathomics_note"] == "no patch lies in annotated tumour"


def test_a_slide_without_usable_tissue_gives_way_to_a_frozen_section(tmp_path):
    root = make_project(tmp_path, "ab")
    write_outline(root / "all.geojson", 0, 0, 512, 448, "Ignore*")
    set_row(root, "a", annotations="all.geojson")
    set_row(root, "b", patient_id="p-a", preparation="frozen")
    configure(root, analyses=["pathomics"], pathomics={"source": "model"})
    table = features(run(root), "all")
    assert table.filter(like="plh_tumor_prob").loc["p-a"].sum() == pytest.approx(1)


def test_a_model_that_the_run_trains_gives_its_own_classes_in_predicted_tumour(tmp_path):
    root, names = (
        make_project(tmp_path / "project", "a"),
        {"red": "tumor", "green": "stroma", "blue": "immune"},
    )
    colour_dataset(root / "colours", [("train", 2)])
    model = {"mpp": 0.5, "patch_px": 32, "architecture": {"stages": 2}}
    changes = {"model": model, "pretrained": None, "steps": 2, "batch": 8}
    changes["labels"] = {label: [name] for label, name in names.items()}
    configure(
        root,
        analyses=["til", "pathomics"],
        til={"margin_um": 16},
        models={"pathomics": {"recipe": "ihc-tissue", "data": "colours", "set": changes}},
        pathomics={"source": "model", "region": "predicted"},
    )
    with patch("histosurv.training.train.choose_precision", return_value="float32"):
        results = run(root)
    patches = pd.read_parquet(results / "predictions/a/pathomics/patches.parquet")
    found = read_compartments(results / "slides/a")
    # A patch is 2 x 2 map cells.
    cells = np.pad(found.tumor | found.stroma, (0, 1))
    inside = patches[
        [cells[y : y + 2, x : x + 2].sum() >= 2 for x, y in patches[["left", "top"]].values // 16]
    ]
    summary = document(results / "pathomics/all/signature.json")
    assert summary["sets"] == ["immune", "stroma", "tumor"]
    assert 0 < summary["patches"]["p-a"] == len(inside) < len(patches)
    for name in names.values():
        shares = features(results, "all").filter(like=f"plh_{name}_prob").loc["p-a"]
        assert shares @ np.linspace(0, 1, 101) == pytest.approx(inside[f"p_{name}"].mean(), abs=0.005)


def test_check_counts_the_labels_and_refuses_too_few_or_a_p_value(project):
    table, lines = pd.read_csv(project / "clinical.csv"), []
    early, dead = table["days"] <= 3 * 365.25, table["dead"] == 1
    check_project(project, lines.append)
    counts = (
        f"{(early & dead).sum()} had the event within 3 years, {(~early).sum()} were free of it then, and"
    )
    assert f"{counts} {(early & ~dead).sum()} were censored" in " ".join(lines)
    configure(project, survival={"markers": ["plh_*"]})
    with pytest.raises(HistosurvError, match="a p-value would mean nothing"):
        check_project(project, print)
    configure(project, pathomics=PATHOMICS | {"recipe": "ihc-tissue"}, survival={"resampling": "split"})
    with pytest.raises(HistosurvError, match=r"asks for 0\.226 µm per pixel"):
        check_project(project, print)
    shutil.rmtree(project / "results")
    configure(project, pathomics={"horizon_years": 20}, survival={})
    with pytest.raises(SystemExit, match=r"too few labelled patients.*Lower `pathomics.horizon_years`"):
        run(project)
    assert not (project / "results/tiles").exists()


def test_cores_go_to_their_own_patients_and_only_the_region_counts(planted, tmp_path):
    tiles, predictions = planted / "results/tiles/p00", planted / "results/predictions/p00/patches"
    store = Store(tiles)
    y, x = (np.indices(store.tissue.shape) + 0.5) * store.cell_px
    write_compartments(
        Compartments(y < 150, (y > 150) & (y < 300) & (x < 450), (y > 150) & (x > 450)), tmp_path
    )
    cores = pd.DataFrame({"x": [150, 450], "y": 150, "radius": 140, "reach": 145}).reindex(columns=COLUMNS)
    write_cores(cores, tmp_path)
    settings = PathomicsSettings(region="predicted", min_share=0.2)
    slide = Tissue(
        "p00", {0: "left", 1: "right"}, tiles, tmp_path, predictions, tmp_path, None, None, settings
    )
    places = {name: (own.boxes[:, :2] / 148).round().tolist() for name, own in slide.classified().items()}
    assert [1, 1] in places["left"] and [2, 1] in places["right"] and [3, 1] not in places["right"]
    assert max(column for column, _ in places["left"]) < min(column for column, _ in places["right"])
    assert max(row for own in places.values() for _, row in own) == 1
