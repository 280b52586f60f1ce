"""A report as one printable page that needs nothing else."""

from base64 import b64encode
from datetime import datetime, tzinfo
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from cropline_cloud_sync.reporting import wording
from cropline_cloud_sync.reporting.selection import Json, Source


def report_page(
    report: Json, source: Source, zone: tzinfo | None, links: dict[str, str] | None = None
) -> str:
    """`links` are addresses by their text, for the screen only."""

    def embedded(picture: Json) -> str | None:
        jpeg = source.jpeg(picture)
        return f"data:image/jpeg;base64,{b64encode(jpeg).decode()}" if jpeg else None

    made = f"{datetime.now().astimezone(zone):%Y-%m-%d %H:%M %Z}"
    template = _environment().get_template("page.html")
    return template.render(
        r=report, w=wording, zone=zone, links=links or {}, embedded=embedded, made=made
    )


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
