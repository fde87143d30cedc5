"""The cells of a Parquet file, as text, so that one set of rules reads every format."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from histosurv.errors import HistosurvError
from histosurv.tables.delimited import trim
from histosurv.tables.header import Row
from histosurv.tables.limits import check_shape
from histosurv.tables.numbers import stored_number


def read_parquet(path: Path) -> list[Row]:
    """The column names, then the rows."""
    try:
        with pq.ParquetFile(path) as file:
            check_shape(path, file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
        columns = [_texts(column) for column in table.columns]
    except pa.ArrowException as error:
        raise HistosurvError(f"{path} cannot be read as Parquet ({error}). Export it again.") from None
    return [[trim(name) for name in table.column_names], *map(list, zip(*columns, strict=True))]


def _texts(column: pa.ChunkedArray) -> list[str]:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return [stored_number(text or "") for text in column.cast(pa.string()).to_pylist()]
    return ["" if value is None else trim(str(value)) for value in column.to_pylist()]
