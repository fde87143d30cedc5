"""`bow_*` features, rebuilt from their `plh_*` twins so that idf is learned from training patients only.

A block is the columns whose names agree up to the last underscore. TF-IDF with an L2 norm is the same
for counts as for shares, so the histogram is all that it needs.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

Idf = dict[str, dict[str, float]]


def _twin(histogram_column: str) -> str:
    return "bow_" + histogram_column.removeprefix("plh_")


def _is_tf_idf(words: np.ndarray, counts: np.ndarray) -> bool:
    norms = np.linalg.norm(words, axis=1)
    return bool(np.allclose(norms[norms > 0], 1, atol=0.02)) and not (counts < 0).any()


def find_blocks(table: pd.DataFrame, candidates: list[str], learned: Collection[str]) -> dict[str, list[str]]:
    """The `plh_` columns of each block that has `bow_` candidates to rebuild."""
    blocks: dict[str, list[str]] = {}
    for name in table.select_dtypes("number"):
        if name.startswith("plh_"):
            blocks.setdefault(name.rpartition("_")[0], []).append(name)

    def rebuilt(names: list[str]) -> bool:
        twins = [_twin(name) for name in names]
        if not set(twins) & set(candidates):
            return False
        # Columns that only share the naming are left as they are.
        whole = set(twins) <= set(table.select_dtypes("number"))
        return names[0] in learned or (whole and _is_tf_idf(table[twins].to_numpy(), table[names].to_numpy()))

    return {block: names for block, names in blocks.items() if rebuilt(names)}


def twins(histogram_columns: Collection[str]) -> list[str]:
    return [_twin(name) for name in histogram_columns]


def learn_idf(table: pd.DataFrame, blocks: dict[str, list[str]]) -> Idf:
    from sklearn.feature_extraction.text import TfidfTransformer

    idf = {}
    for block, names in blocks.items():
        counts = table[names].dropna().to_numpy()
        weights = TfidfTransformer().fit(counts).idf_ if len(counts) else np.ones(len(names))
        idf[block] = dict(zip(names, weights.tolist(), strict=True))
    return idf


def with_words(table: pd.DataFrame, idf: Idf) -> pd.DataFrame:
    for weights in idf.values():
        weighted = table[list(weights)].to_numpy(float) * list(weights.values())
        norms = np.linalg.norm(weighted, axis=1, keepdims=True)
        words = pd.DataFrame(weighted / np.where(norms == 0, 1, norms), table.index, twins(weights))
        table = pd.concat([table.drop(columns=words.columns, errors="ignore"), words], axis=1)
    return table
