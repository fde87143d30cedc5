"""The survival stage: any patient table becomes estimates and a frozen model."""
