"""From whole-slide images and a clinical table to TIL scores and a survival report."""

import os

# ONNX Runtime and the model hub's client report usage unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
