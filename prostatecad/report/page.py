"""The HTML report that every method writes: one file, with no scripts and nothing to fetch."""

import base64
import dataclasses
import importlib.resources
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import jinja2

from prostatecad.clinical.variables import readable
from prostatecad.job import NOTICE, versions
from prostatecad.settings import Settings
from prostatecad.tables.write import write_csv

REPORT_FILE = "report.html"


def data_url(path: Path) -> str:
    """A PNG or SVG file as the source of an image in a page."""
    kind = {".svg": "svg+xml", ".png": "png"}[path.suffix]
    return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


class Report:
    """Add blocks in reading order, then `write`. All text is escaped. With `figures=False`, none is drawn."""

    def __init__(
        self,
        title: str,
        folder: Path,
        *,
        figures: bool = True,
        synthetic: bool = False,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        self._labels = labels or {}
        self.title = title
        self.folder = folder
        self.figures = figures
        self.synthetic = synthetic
        self._sections: list[dict[str, Any]] = [{"heading": "", "blocks": []}]

    def label(self, name: str) -> str:
        """What to call a column, or several that are joined by a plus sign."""
        return " + ".join(readable(part, self._labels) for part in name.split(" + "))

    def section(self, heading: str) -> None:
        self._sections.append({"heading": heading, "blocks": []})

    def text(self, *paragraphs: str) -> None:
        for paragraph in paragraphs:
            self._add("text", text=paragraph)

    def caution(self, *sentences: str) -> None:
        if sentences:
            self._add("caution", lines=sentences)

    def command(self, typed: str, printed: Iterable[str]) -> None:
        """A command line, and what it printed."""
        self._add("command", typed=typed, printed="\n".join(printed))

    def link(self, file: str, text: str) -> None:
        """To another page in the report's folder."""
        self._add("link", file=file, text=text)

    def headline(self, facts: Mapping[str, Any]) -> None:
        """The few figures that a reader wants first, set large."""
        self._add("headline", facts={name: shown(value) for name, value in facts.items()})

    def table(self, rows: Iterable[Mapping[str, Any]], caption: str = "", *, file: str | None = None) -> None:
        """Keys are the column titles. `file` also writes the rows as a CSV of that name."""
        rows = list(rows)
        columns = list(dict.fromkeys(key for row in rows for key in row))
        if file:
            write_csv(self.folder / file, rows)
        if rows:
            cells = [[shown(row.get(column)) for column in columns] for row in rows]
            self._add("table", columns=columns, rows=cells, caption=caption)

    def figure(self, name: str, draw: Callable[[], Any], caption: str, *, raster: bool = False) -> None:
        """`draw()` returns a matplotlib Figure, which is saved as NAME.svg and NAME.png; with `raster`, PNG only."""
        if self.figures:
            from prostatecad.report.style import save_figure

            drawn = save_figure(draw, self.folder / name, svg=not raster)
            self.image(drawn, caption)

    def image(self, path: Path, caption: str) -> None:
        """Embed a PNG or SVG file."""
        self._add("figure", source=data_url(path), caption=caption)

    def exclusions(self, reasons: Mapping[Any, str], total: int, *, unit: str = "row") -> None:
        """A section that counts and lists what was left out. Keys are row numbers or study IDs, never names."""
        self.section("Exclusions")
        self.text(f"{len(reasons)} of {total} {unit}s were left out." if reasons else f"All {total} {unit}s were used.")
        groups: dict[str, list[str]] = {}
        for who, reason in reasons.items():
            groups.setdefault(reason, []).append(str(who))
        title = f"{unit.capitalize()}s"
        self.table({"Reason": reason, "Count": len(who), title: ", ".join(who)} for reason, who in groups.items())

    def write(self, settings: Settings, *, methods: str, assumed: Iterable[str] = ()) -> Path:
        """Close with the methods paragraph, the assumptions, the settings and the versions."""
        self.section("Methods")
        self.text(methods, *(f"Assumed: {fact}" for fact in assumed))
        self.section("Settings and versions")
        self.table({"Setting": name, "Value": value} for name, value in dataclasses.asdict(settings).items())
        self.table({"Software": name, "Version": version} for name, version in versions().items())
        return self.write_page(compact=False)

    def write_page(self, *, compact: bool = True, file: str = REPORT_FILE) -> Path:
        """Write the blocks as they stand, for a report that must fit one page. `compact` prints it smaller."""
        template = importlib.resources.files("prostatecad.report").joinpath("page.html").read_text(encoding="utf-8")
        page = jinja2.Template(template, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined).render(
            title=self.title, notice=NOTICE, synthetic=self.synthetic, sections=self._sections, compact=compact
        )
        (self.folder / file).write_text(page, encoding="utf-8")
        return self.folder / file

    def _add(self, kind: str, **content: Any) -> None:
        self._sections[-1]["blocks"].append({"kind": kind, **content})


def shown(value: Any) -> str:
    """A value as a table shows it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value)) or "\u2013"
    if value is None or (isinstance(value, numbers.Real) and math.isnan(value)):
        return "\u2013"
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return f"{value:.0f}" if 1e3 <= abs(float(value)) < 1e7 else f"{value:.4g}"
    return str(value)


def shown_p(p_value: float) -> str:
    return "< 0.001" if p_value < 0.001 else shown(p_value) if math.isnan(p_value) else f"{p_value:.3f}"
