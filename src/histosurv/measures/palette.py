"""The colours and file names of a slide's pictures, which the report's legends share."""

Color = tuple[int, int, int]

TUMOR, STROMA, LYMPHOCYTE = (0xD7, 0x19, 0x1C), (0x2C, 0x7B, 0xB6), (0x00, 0xC8, 0x53)
BORDER, MARGIN, NECROSIS = (0x00, 0x00, 0x00), (0xFF, 0xD0, 0x00), (0x6B, 0x3A, 0x0C)
TISSUES = {
    "tumor": TUMOR,
    "stroma": STROMA,
    "immune": LYMPHOCYTE,
    "necrosis": (0x20, 0x20, 0x20),
    "other": (0xFF, 0xA0, 0x00),
}
DAB_AREA, DAB_CELL = (0xE0, 0x00, 0xC0), (0xFF, 0xE0, 0x00)
DETAIL_UM = 250

HEAT_SIGMA_UM = 50
HEAT = {
    0: (0x44, 0x01, 0x54),
    250: (0x41, 0x44, 0x87),
    500: (0x2A, 0x78, 0x8E),
    1000: (0x22, 0xA8, 0x84),
    2000: (0x7A, 0xD1, 0x51),
    4000: (0xFD, 0xE7, 0x25),
}
"""From how many lymphocytes per mm² each colour starts. The steps are the same on all slides."""

HEAT_MAP, DAB_DETAIL = "til_heat_map.jpg", "dab_detail.jpg"
CELL_MAP, GRADE_MAP = "cell_map.jpg", "grade_map.jpg"
# From dark to light, so that the order also shows in grey and to any eye.
GRADE_COLORS = {"none": (0x31, 0x68, 0x8E), "slight": (0x35, 0xB7, 0x79), "marked": (0xFD, 0xE7, 0x25)}


def overlay_name(kind: str, first: str) -> str:
    """`first` is the slide table's `overlay`."""
    return "overlay.jpg" if kind == first else f"overlay_{kind}.jpg"
