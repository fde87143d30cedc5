"""The report of a whole project: slides, measures and every endpoint."""

from collections.abc import Sequence
from pathlib import Path

from histosurv.report.chapters import checklists, methods, provenance, slides, summary, survival
from histosurv.report.cohort_files import read_cohort
from histosurv.report.document import Document, Section
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.publish import publish
from histosurv.report.wording import listing
from histosurv.survival.wording import count


def write_report(results: Path, endpoints: Sequence[str], out: Path) -> None:
    """Writes index.html, report.pdf, figures/ and tables/ into `out`.

    The links to the full-size overlays expect `out` to end up directly under `results`. The figures of an
    endpoint that has its own report are copied from there, not drawn again.
    """
    cohort = read_cohort(results)
    analyses = [EndpointFiles(results / "survival" / name) for name in endpoints]
    figures = FigureFolder(out / "figures")
    sections = [
        summary.chapter(cohort, analyses),
        slides.quality(cohort, figures),
        slides.measures(cohort, figures),
        *(_endpoint(files, out) for files in analyses),
        slides.gallery(cohort),
        methods.chapter(cohort, analyses),
        provenance.chapter(cohort.provenance),
    ]
    subtitle = (
        f"{count(len(cohort.slides), 'slide')} of {count(cohort.slides['patient_id'].nunique(), 'patient')}"
    )
    if analyses:
        subtitle += f" · Endpoint{'s' * (len(analyses) > 1)}: {listing(endpoints)}"
        sections.append(checklists.chapter(sections, has_models=any(files.models for files in analyses)))
    title = "Tumour-infiltrating lymphocytes" + (" and survival" if analyses else "")
    publish(Document(title, subtitle, sections, cohort.provenance["simulated"]), out / "index.html")


def _endpoint(files: EndpointFiles, out: Path) -> Section:
    name = files.folder.name
    figures = FigureFolder(out / "figures" / name, drawn=files.folder / "figures")
    return Section(f"Survival: {name}", survival.sections(files, figures), folder=name)
