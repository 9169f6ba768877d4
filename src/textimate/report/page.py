"""One self-contained HTML page from a list of sections."""

from __future__ import annotations

import base64
from collections.abc import Callable, Sequence

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from textimate.core.charts import svg
from textimate.core.progress import steps
from textimate.core.sections import Section, table_html
from textimate.core.version import __version__


def render_page(title: str, sections: Sequence[Section], *, subtitle: str = "") -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    templates.filters["table"] = lambda table: Markup(table_html(table))
    templates.filters["image"] = _image_address
    page = templates.get_template("page.html")
    return page.render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        drawing=steps("Drawing the report", sections),
        version=__version__,
    )


def _image_address(draw: Callable[[], Figure]) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg(draw()).encode()).decode()
