#!/usr/bin/env python3
"""Prints python/kernstream/_settings.py, from the settings that the installed package declares."""

from kernstream._core import settings
from kernstream._forms import FORMS

CLASSES = {"both": "SharedSettings", "points": "PointSettings", "curves": "CurveSettings"}
HEAD = '''\
"""The crate's settings as typed parameters. `scripts/python-settings.py` writes this file."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernstream._types import Data
'''


def source() -> str:
    lines = [HEAD]
    for scope, name in CLASSES.items():
        lines.append(f"\n@dataclass(kw_only=True, eq=False, repr=False)\nclass {name}:")
        for setting in settings():
            if setting["scope"] == scope:
                form = FORMS[setting["form"]]
                lines.append(f"    {setting['name']}: {form.annotation} = {form.default}")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(source(), end="")
