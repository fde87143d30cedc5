"""A report's outputs as a reader meets them."""

import html
import re
from xml.etree import ElementTree

import pandas as pd
import pypdf


def page_text(path):
    body = re.sub(r"<(script|style)>.*?</\1>", "", path.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def pdf_text(path):
    return " ".join(" ".join(page.extract_text() for page in pypdf.PdfReader(path).pages).split())


def svg_labels(path):
    """Each text of a figure, with its x and y."""
    texts = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    return [(text.text, float(text.get("x", "nan")), float(text.get("y", "nan"))) for text in texts]


def printed_table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)
