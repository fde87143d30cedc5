"""Where the Snakefile, the shipped models and the recipes are."""

from pathlib import Path

_IN_WHEEL = Path(__file__).parent / "bundled_files"

ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).resolve().parents[2]
MODELS = ROOT / "resources" / "models"
RECIPES = ROOT / "resources" / "recipes"
LABELS = ROOT / "resources" / "labels"
