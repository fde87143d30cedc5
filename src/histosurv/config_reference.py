"""docs/config.md, from the config's own model: python -m histosurv.config_reference > docs/config.md"""

import json
from typing import get_args

from pydantic import BaseModel

from histosurv.config import Config

_INTRODUCTION = """\
# Config reference

Every key of `config.yaml`, with its default. An unknown or repeated key is an error.
`python -m histosurv.config_reference > docs/config.md` writes this page.
"""


def reference() -> str:
    return "\n".join([_INTRODUCTION, *_section("Top level", Config)])


def _section(title: str, model: type[BaseModel]) -> list[str]:
    rows, below = [f"## {title}\n", "| Key | Default | Meaning |", "|---|---|---|"], []
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            below += _section(f"`{name}`", type(field.default))
            continue
        choices = [f"`{choice}`" for choice in get_args(field.annotation) if isinstance(choice, str)]
        meaning = " ".join((field.description or "").split()) + (
            f" One of {', '.join(choices)}." if choices else ""
        )
        default = "unset" if field.default is None else f"`{json.dumps(field.default, ensure_ascii=False)}`"
        rows.append(f"| `{field.alias or name}` | {default} | {meaning} |")
    return [*rows, "", *below]


if __name__ == "__main__":
    print(reference(), end="")
