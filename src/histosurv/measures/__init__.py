"""The measure stage: predictions become tables, overlays and QuPath files."""
