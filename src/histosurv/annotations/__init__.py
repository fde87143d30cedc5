"""Outlines in from QuPath, ASAP and ImageScope, and results out to QuPath."""
