"""Writes a document as page, PDF and CSV tables."""

from pathlib import Path

import pandas as pd

from histosurv.report.document import Document, Table, walk
from histosurv.report.html import write_html
from histosurv.report.pdf import write_pdf
from histosurv.report.wording import MISSING
from histosurv.tables.write import write_csv


def publish(document: Document, page: Path) -> None:
    """Writes `page`, with report.pdf and tables/ beside it."""
    page.parent.mkdir(parents=True, exist_ok=True)
    write_html(document, page)
    write_pdf(document, page.with_name("report.pdf"))
    for folder, block in walk(document.sections, page.with_name("tables")):
        if isinstance(block, Table):
            folder.mkdir(parents=True, exist_ok=True)
            rows = [["" if cell == MISSING else cell for cell in row] for row in block.rows]
            table = pd.DataFrame(rows, columns=[column.title for column in block.columns])
            write_csv(table, folder / f"{block.name}.csv")
