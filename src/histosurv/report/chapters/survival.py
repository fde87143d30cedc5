"""The sections of one endpoint, in order."""

from histosurv.report.chapters import covariates, markers, models, patients, subgroups
from histosurv.report.chapters.columns import from_rows
from histosurv.report.document import Block, Bullets, Section
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.wording import message, sentence


def sections(files: EndpointFiles, figures: FigureFolder) -> list[Section]:
    return [
        *_cautions(files),
        patients.chapter(files, figures),
        *markers.chapter(files, figures),
        *covariates.chapter(files, figures),
        *covariates.proportional_hazards(files),
        *subgroups.chapter(files, figures),
        *models.chapter(files, figures),
    ]


def _some(analyses: list[str], most: int = 10) -> str:
    rest = [f"and {len(analyses) - most} more, in summary.json"] if len(analyses) > most else []
    return "; ".join(analyses[:most] + rest)


def _cautions(files: EndpointFiles) -> list[Section]:
    blocks: list[Block] = []
    if warnings := files.summary["warnings"]:
        blocks.append(Bullets([("", sentence(warning)) for warning in warnings]))
    by_reason: dict[str, list[str]] = {}
    for entry in files.summary["declined"]:
        by_reason.setdefault(entry["reason"], []).append(entry["analysis"])
    if rows := [(message(_some(analyses)), message(reason)) for reason, analyses in by_reason.items()]:
        blocks.append(from_rows("declined", "Analyses that were declined.", ["Analysis", "Reason"], rows))
    return [Section("Cautions", blocks)] if blocks else []
