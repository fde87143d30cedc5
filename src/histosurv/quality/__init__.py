"""Tissue, artefacts and stain checks, as pure functions on the map grid."""
