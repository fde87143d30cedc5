"""The tile stage: a slide file becomes a Zarr store of its tissue."""
