"""`histosurv survival`, `histosurv predict` and `histosurv pathomics`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from histosurv.errors import HistosurvError

Tables = Annotated[
    list[Path],
    typer.Argument(metavar="TABLE...", help="CSV, TSV, Excel or Parquet. Several are joined on the id."),
]
Id = Annotated[str | None, typer.Option("--id", metavar="COL", help="The column of patient ids.")]
Time = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL",
        help="Time to the event or last follow-up. For two columns, write A,B with the event's first.",
    ),
]
Event = Annotated[str | None, typer.Option(metavar="COL", help="Whether the event happened.")]
Entry = Annotated[
    str | None,
    typer.Option(
        metavar="COL", help="When observation began, if after the origin of --time (delayed entry)."
    ),
]
TimeUnit = Annotated[
    str | None,
    typer.Option(
        metavar="UNIT", help="days, weeks, months or years. Default: as the column is named, else days."
    ),
]
Horizons = Annotated[
    list[str] | None, typer.Option(metavar="1,3,5", help="Years at which to predict survival.")
]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="YAML with a `clinical:` and a `survival:` section.")
]
Assignments = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Any setting, as in column_types.grade=categorical. Repeatable."
    ),
]


def _columns(what: str) -> Any:
    return typer.Option(metavar="A,B", help=what)


def survival(
    tables: Tables,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for results. Your own files in it are kept.")
    ],
    id_column: Id = None,
    time: Time = None,
    event: Event = None,
    entry: Entry = None,
    time_unit: TimeUnit = None,
    markers: Annotated[
        list[str] | None, _columns("Columns or patterns to test, each alone and together.")
    ] = None,
    covariates: Annotated[list[str] | None, _columns("Standard clinical columns to adjust for.")] = None,
    features: Annotated[
        list[str] | None, _columns("Columns or patterns for the Lasso signature only.")
    ] = None,
    strata: Annotated[
        list[str] | None, _columns("Columns within whose levels patients are compared.")
    ] = None,
    subgroups: Annotated[
        list[str] | None, _columns("Columns within whose levels to test the markers.")
    ] = None,
    horizons: Horizons = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Run the survival analysis and its report on any table."""
    clinical = {
        "path": tables,
        "id": id_column,
        "time": time,
        "event": event,
        "entry": entry,
        "time_unit": time_unit,
    }
    columns = {"markers": markers, "covariates": covariates, "features": features, "strata": strata}
    columns |= {"subgroups": subgroups, "horizons_years": horizons}
    sections = _sections({}, config, {"clinical": clinical, "survival": columns}, assignments)
    if not sections.clinical.endpoint_names():
        raise HistosurvError("Name the outcome with --time and --event.")
    _analyse(sections, out)


def _sections(
    defaults: dict[str, Any],
    config: Path | None,
    options: dict[str, dict[str, Any]],
    assignments: list[str] | None,
) -> Any:
    """The settings, with each option split at those commas that are no part of a column's name."""
    from histosurv.clinical.cohort import column_names
    from histosurv.survival.options import saying_how_to_set, split_names
    from histosurv.survival.overrides import read_sections

    clinical = read_sections(defaults, config, {"clinical": options["clinical"]}, assignments or []).clinical
    with saying_how_to_set():
        columns = column_names(clinical, Path())
    split = {
        section: {
            key: split_names(value, columns) if isinstance(value, list) and key != "path" else value
            for key, value in values.items()
        }
        for section, values in options.items()
    }
    return read_sections(defaults, config, split, assignments or [])


def _analyse(sections: Any, out: Path) -> None:
    from histosurv.report.endpoint import write_endpoint_report
    from histosurv.survival.options import saying_how_to_set
    from histosurv.survival.standalone import analyse_tables

    with saying_how_to_set():
        typer.echo(
            "\n".join(analyse_tables(sections.clinical, sections.survival, out, write_endpoint_report))
        )


def predict(
    model_file: Annotated[
        Path, typer.Argument(metavar="MODEL.json", help="The model.json of an earlier analysis.")
    ],
    tables: Tables,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH", help="A new .csv file, or a folder. Without it, predictions are printed."
        ),
    ] = None,
    id_column: Id = None,
    time: Time = None,
    event: Event = None,
    entry: Entry = None,
    time_unit: TimeUnit = None,
    horizons: Horizons = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="signature, clinical or combined. Default: the nomogram's."),
    ] = None,
    config: Config = None,
    assignments: Assignments = None,
) -> None:
    """Apply a saved survival model to new patients. With --time and --event, validate it on them."""
    from histosurv.survival.frozen import read_frozen
    from histosurv.survival.options import saying_how_to_set
    from histosurv.survival.pipeline import NO_PROBABILITY
    from histosurv.survival.standalone import predict_patients
    from histosurv.survival.wording import years

    frozen = read_frozen(model_file)
    if frozen.needs_area_score():
        typer.echo("This model's `til_score` is that of histosurv 0.2: today's `til_area_percent`.", err=True)
    defaults = {
        "clinical": {"id": frozen.reading.id},
        "survival": {"markers": [], "horizons_years": frozen.horizons_years},
    }
    options: dict[str, dict[str, Any]] = {
        "clinical": {
            "path": tables,
            "id": id_column,
            "time": time,
            "event": event,
            "entry": entry,
            "time_unit": time_unit,
        },
        "survival": {"validate": str(model_file), "horizons_years": horizons},
    }
    sections = _sections(defaults, config, options, assignments)
    if sections.clinical.endpoint_names():
        if out is None or out.suffix.lower() == ".csv" or model:
            raise HistosurvError(
                "A validation judges every model and writes a report: give --out DIR, and no --model."
            )
        _analyse(sections, out)
        return
    horizons_years = sections.survival.horizons_years
    with saying_how_to_set():
        predictions = predict_patients(frozen, sections.clinical, horizons_years, model)
    unreached = "the model's patients were not followed that long"
    reason = NO_PROBABILITY if frozen.pipeline.cause_specific else unreached
    for horizon in sorted(set(horizons_years) - set(frozen.pipeline.reached(horizons_years))):
        typer.echo(f"No survival at {years(horizon)}: {reason}.", err=True)
    if frozen.patch_model:
        typer.echo(
            "The pathomics features must be those of this model's own project, or of one that names it under "
            "`survival.validate`. Any other project's have the same names and another meaning.",
            err=True,
        )
    _deliver(predictions, out, [model_file, *tables])


def _deliver(predictions: Any, out: Path | None, inputs: list[Path]) -> None:
    from histosurv.survival.out_folder import replacing_results
    from histosurv.tables.write import write_csv

    if out is None:
        with TemporaryDirectory() as folder:
            write_csv(predictions, path := Path(folder, "predictions.csv"))
            typer.echo(path.read_text(encoding="utf-8-sig"), nl=False)
        return
    if (out / "summary.json").exists():
        raise HistosurvError(f"{out} holds an analysis, which is left as it is. Choose another --out.")
    if out.suffix.lower() != ".csv":
        with replacing_results(out, ["predictions.csv"], inputs) as staged:
            write_csv(predictions, staged / "predictions.csv")
        out /= "predictions.csv"
    else:
        _write_new(predictions, out)
    typer.echo(f"Predictions for {len(predictions)} patients: {out}")


def _write_new(table: Any, out: Path) -> None:
    from histosurv.tables.write import write_csv

    if out.exists():
        raise HistosurvError(f"{out} exists, and is left as it is. Remove it, or choose another --out.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(table, out)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise HistosurvError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None


def pathomics(
    tables: Annotated[
        list[Path],
        typer.Argument(metavar="TABLE...", help="A row for each patch. A patient may be in several tables."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .csv file, with a row for each patient.")],
    id_column: Annotated[str, typer.Option("--id", metavar="COL", help="The patient ids.")] = "patient_id",
    probability: Annotated[
        list[str] | None, _columns("Probabilities, each of which gives 206 features. Default: probability.")
    ] = None,
    count: Annotated[
        str | None, typer.Option(metavar="COL", help="How many patches a row stands for. Default: one.")
    ] = None,
) -> None:
    """Turn patch probabilities from any model into PLH and BoW features for `histosurv survival`."""
    from histosurv.pathomics.table import features_from_tables
    from histosurv.survival.options import split_names

    if out.suffix.lower() != ".csv" or out.exists():
        raise HistosurvError(f"--out must name a .csv file that does not exist yet, and {out} is none.")
    features = features_from_tables(
        tables, id_column, split_names(probability or [], []) or ["probability"], count
    )
    _write_new(features, out)
    typer.echo(
        f"{features.shape[1] - 1} features of {len(features)} patients: {out}\n"
        "Give it to `histosurv survival` beside the clinical table, with --features 'plh_*,bow_*'. If the "
        "patch model learned from these patients' outcomes, that analysis will look better than it is."
    )
