"""From whole-slide images and a clinical table to TIL scores and a survival report."""
