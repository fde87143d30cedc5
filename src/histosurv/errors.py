"""The errors that are meant for users. Anything else is a fault of the machine or of histosurv."""


class HistosurvError(Exception):
    """Something that the user can mend. The message names the cause and what to do."""


class SlideError(HistosurvError):
    """A fault of one slide: it is recorded as `failed` and the cohort goes on."""
