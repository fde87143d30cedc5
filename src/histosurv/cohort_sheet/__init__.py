"""The slide sheet: finding slides, reading `slides.csv`, and choosing the slides that a patient pools."""
