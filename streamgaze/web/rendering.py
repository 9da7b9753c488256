"""Pages from the templates. Whatever is put into one stays text."""

import os
import sys
from collections.abc import Callable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from streamgaze import __version__

STATIC = Path(__file__).with_name("static")
_TEMPLATES = Path(__file__).with_name("templates")


def render(
    template: str, filters: Mapping[str, Callable[..., str]] | None = None, /, **values: Any
) -> str:
    """The page that ``template`` gives for these values, with ``filters`` of its own."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_TEMPLATES, STATIC]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"share": "{:.0%}".format, **(filters or {})}
    return environment.get_template(template).render(values)


def write_page(
    path: str | os.PathLike[str],
    template: str,
    filters: Mapping[str, Callable[..., str]] | None = None,
    /,
    **values: Any,
) -> None:
    """Write a report: one dated file, with its styles and scripts inside. ``-`` is stdout."""
    made = f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
    page = render(template, filters, **values | {"made": made, "version": __version__})
    write = sys.stdout.buffer.write if path == "-" else Path(path).write_bytes
    write(page.encode(errors="replace"))
