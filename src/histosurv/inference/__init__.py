"""The infer stage: a store becomes cells and a region map."""
