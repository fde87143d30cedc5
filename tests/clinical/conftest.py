import pytest

from histosurv.clinical.cohort import read_clinical
from histosurv.clinical.settings import ClinicalSettings


@pytest.fixture
def read(tmp_path):
    """Reads tables given as text, with `|` between rows. Columns are `id`, `days` and `dead` unless set."""

    def read(*texts, columns=(), **settings):
        names = [f"table{number}.csv" for number in range(1, len(texts) + 1)]
        for name, text in zip(names, texts, strict=True):
            (tmp_path / name).write_text(text.replace("|", "\n"), encoding="utf-8")
        settings = {"path": names, "id": "id", "time": "days", "event": "dead"} | settings
        return read_clinical(ClinicalSettings(**settings), tmp_path, columns)

    return read
