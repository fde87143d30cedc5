"""The report of one endpoint, from the survival stage's files alone."""

from pathlib import Path

from histosurv.report.chapters import checklists, methods, provenance, summary, survival
from histosurv.report.document import Document, Section
from histosurv.report.endpoint_files import EndpointFiles
from histosurv.report.plots.canvas import FigureFolder
from histosurv.report.publish import publish


def write_endpoint_report(folder: Path, simulated: bool = False) -> None:
    """Adds report.html, report.pdf, figures/ and tables/ to the files in `folder`."""
    files = EndpointFiles(folder)
    sections: list[Section] = [
        summary.chapter(None, [files]),
        *survival.sections(files, FigureFolder(folder / "figures")),
        methods.chapter(None, [files]),
        provenance.software(files.summary["versions"], files.summary["settings"]),
    ]
    document = Document(
        title="Survival report",
        subtitle=f"Endpoint: {files.name}",
        sections=[*sections, checklists.chapter(sections, has_models=files.models is not None)],
        simulated=simulated,
    )
    publish(document, folder / "report.html")
