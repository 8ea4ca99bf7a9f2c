"""What each form of setting is in Python."""

import inspect
import textwrap
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from kernstream._core import settings

Class = TypeVar("Class", bound=type)


class Form(NamedTuple):
    annotation: str
    default: object
    #: Its type as a docstring gives it.
    described: str
    is_list: bool = False


FORMS = {
    "switch": Form("bool", False, "bool, default=False"),
    "yes_or_no": Form("bool | None", None, "bool, optional"),
    "average": Form("bool | str | None", None, "bool or str, optional"),
    "text": Form("str | None", None, "str, optional"),
    "number": Form("float | None", None, "float, optional"),
    "count": Form("int | None", None, "int, optional"),
    "seed": Form("int", 0, "int, default=0"),
    "lanes": Form("float | Sequence[float] | None", None, "float or sequence, optional", True),
    "per_input": Form("Sequence[float] | None", None, "sequence of float, optional", True),
    "inputs": Form("Data | None", None, "array-like or DataFrame, optional", True),
}

#: The form of each of the crate's settings.
SETTINGS: dict[str, str] = {setting["name"]: setting["form"] for setting in settings()}


def documenting(*scopes: str) -> Callable[[Class], Class]:
    """Puts the settings of these scopes at the head of a class's documented parameters."""
    heading = "Parameters\n----------\n"
    entries = [
        f"{setting['name']} : {FORMS[setting['form']].described}\n"
        + textwrap.indent(textwrap.fill(setting["help"], 92), "    ")
        for setting in settings()
        if setting["scope"] in scopes
    ]

    def document(cls: Class) -> Class:
        text = inspect.cleandoc(cls.__doc__ or "")
        cls.__doc__ = text.replace(heading, heading + "\n".join(entries) + "\n")
        return cls

    return document
