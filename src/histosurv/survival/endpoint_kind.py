"""What an endpoint counts as its event, so that a model is not validated on another."""

import re

from histosurv.clinical.event_words import DEATH, RELAPSE
from histosurv.clinical.settings import EndpointSettings
from histosurv.tables.names import fold

# In this order, as `progression or death` and `disease-specific death` both hold a word for death.
_KINDS = {
    "progression or relapse": RELAPSE
    | {"pfs", "pfi", "dfs", "dfi", "rfs", "efs", "dmfs", "ttp", "recur", "rezidiv", "metastasis", "free"},
    "death from the disease": {"dss", "css", "bcss", "specific"},
    "death": DEATH | {"os", "vital", "mortality", "tod", "exitus"},
}


def _kind_named_in(text: str) -> str | None:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    words = set(re.findall(r"[^\W\d_]+", fold(spaced)))
    kind = next((kind for kind, known in _KINDS.items() if words & known), None)
    return kind or ("death" if {"overall", "survival"} <= words else None)


def event_kind(name: str, endpoint: EndpointSettings | None = None, event_values: str = "") -> str | None:
    """From the first that says: the endpoint's name, its event column, that column's values, its times."""
    texts = [name, endpoint.event or "", event_values, *endpoint.time] if endpoint else [name]
    return next(filter(None, map(_kind_named_in, texts)), None)
