"""The values and headers that are known to say whether the event happened.

Both lists name what is safe to read. Whatever they lack is asked about, so a gap costs a question and never
swaps deaths with survivors.
"""

import re

from histosurv.tables.names import fold

DIGITS = {"1": 1.0, "0": 0.0}
# These mean nothing until the header says what they answer. `value_key` has made TRUE a yes.
ANSWERS = DIGITS | dict.fromkeys(("yes", "y", "t", "ja", "j", "wahr", "oui", "vrai", "si", "sí", "sì"), 1.0)
ANSWERS |= dict.fromkeys(("no", "n", "f", "nein", "falsch", "non", "faux"), 0.0)

DEATH = {
    "dead",
    "deceased",
    "died",
    "death",
    "expired",
    "verstorben",
    "gestorben",
    "tot",
    "décédé",
    "décédée",
}
DEATH |= {"fallecido", "fallecida", "deceduto", "deceduta", "overleden", "死亡", "dead with tumor"}
RELAPSE = {"recurred", "recurrence", "relapse", "relapsed", "progressed", "progression"}
RELAPSE |= {"recurred/progressed"}
_CENSORED = {"alive", "living", "lebt", "lebend", "vivant", "vivante", "vivo", "viva", "存活", "生存"}
_CENSORED |= {"censored", "censor", "lost to follow-up", "lost to follow up", "alive or dead tumor free"}
_CENSORED |= {"no event", "diseasefree", "disease free", "disease-free", "no recurrence", "no relapse"}
STATES = dict.fromkeys(DEATH | RELAPSE | {"event"}, 1.0) | dict.fromkeys(_CENSORED, 0.0)

_EVENT_NAMES = DEATH | RELAPSE | {"event", "mortality", "metastasis"}
_EVENT_NAMES |= {"tod", "rezidiv", "ereignis", "décès", "deces", "muerte", "exitus", "óbito", "evento"}
# By convention 1 is the event under these, but `OS: yes` may well mean that the patient survived.
_CONVENTIONS = {"status", "delta", "fustat", "os", "dss", "css", "pfs", "pfi", "dfs", "dfi", "rfs", "efs"}
_FILLERS = {"patient", "indicator", "flag", "code", "binary", "bool", "boolean", "text"}
# These may stand beside the name of an event. `5-year OS` is no convention: its 1 is often a survivor.
_QUALIFIERS = {"is", "has", "had", "observed", "occurred", "overall", "any", "all", "cause", "of", "from"}
_QUALIFIERS |= {"disease", "cancer", "specific", "local", "distant", "at", "last", "follow", "up"}
_QUALIFIERS |= {"year", "years", "yr", "y"}

_LABELLED = re.compile(r"(\d) ?[-–:=.(] ?(\D.*?)\)?")
_LEGEND = re.compile(r"\b(\d) ?[:=] ?([^\W\d_][^\d,;/)\]]*)")
_CHOICES = re.compile(r"\b(yes ?/ ?no|no ?/ ?yes|[yj]/n|ja/nein|oui/non|true/false|0/1|1/0)\b")


def label_of(key: str) -> str:
    """The label of `1:DECEASED` or `0 (dead)`. Its digit says nothing, since registries number either way."""
    found = _LABELLED.fullmatch(key)
    return found[2] if found else key


def readable_answers(header: str) -> dict[str, float]:
    """Those of `ANSWERS` whose meaning the header settles: all, the digits, or none.

    Every word of it must be known, so `no event`, `event-free` and `dead or alive` settle nothing.
    """
    text = fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header))
    legend = {(digit, label.strip()) for digit, label in _LEGEND.findall(text)}
    if any((ANSWERS | STATES).get(label) != float(digit) for digit, label in legend):
        return {}
    words = set(re.findall(r"[^\W\d_]+|\d+", _CHOICES.sub(" ", _LEGEND.sub(" ", text)))) - _FILLERS
    others = {word for word in words - _CONVENTIONS - _QUALIFIERS if not word.isdigit() or word == "0"}
    if "event" in others:
        others.discard("survival")
    if others and others <= _EVENT_NAMES:
        return ANSWERS
    explained = any(label in STATES for _, label in legend)
    return DIGITS if explained or (words and words <= _CONVENTIONS) else {}
