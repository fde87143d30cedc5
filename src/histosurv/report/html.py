"""A document as one page that needs no other file."""

import base64
import hashlib
from pathlib import Path

import jinja2

from histosurv.report.document import Document, labels

PAGE = Path(__file__).with_name("page")


def write_html(document: Document, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    names = labels(document.sections)
    environment.filters.update(
        base64=_base64, kind=lambda block: type(block).__name__, label=lambda block: names[id(block)]
    )
    script = (PAGE / "report.js").read_text(encoding="utf-8")
    page = environment.get_template("report.html.j2").render(
        document=document,
        style=(PAGE / "report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
    )
    path.write_text(page, encoding="utf-8", newline="\n")


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
