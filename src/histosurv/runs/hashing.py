"""What tells files apart: content hashes, and for large inputs where they are."""

import hashlib
import json
from pathlib import Path
from typing import Any

_LENGTH = 32


def hash_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_LENGTH]


def location(path: Path, root: Path) -> str:
    """Which file a path leads to, through any links. One inside the project stays the same as that moves."""
    path, root = path.resolve(), root.resolve()
    return str(path.relative_to(root) if path.is_relative_to(root) else path)


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_LENGTH]
