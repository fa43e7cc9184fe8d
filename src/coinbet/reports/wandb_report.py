"""Save a document as a W&B report, whose panels draw on the runs that `logger=wandb` logged."""

import math
import re
import string
from collections.abc import Iterator
from typing import Any

import wandb
import wandb_workspaces.reports.v2 as wr
from wandb.sdk.lib.service.service_connection import WandbApiFailedError
from wandb_workspaces import expr

from coinbet.errors import UserError
from coinbet.reports.document import Document, Line, Panel, Section, Table
from coinbet.reports.wandb_login import require_login, settings_for

MARKDOWN = re.compile(f"[{re.escape(string.punctuation)}]")


def save(document: Document, entity: str, project: str) -> str:
    """Save a new report, and return its address."""
    require_login("online")
    try:
        wandb.setup(settings_for("online"))
        return build(document, entity, project).save().url
    except (wandb.Error, WandbApiFailedError, ValueError) as error:
        raise UserError(f"W&B did not save the report to {entity}/{project}: {error}") from error


def build(document: Document, entity: str, project: str) -> wr.Report:
    return wr.Report(
        entity=entity,
        project=project,
        title=document.title,
        description=document.summary,
        blocks=[block for section in document.sections for block in _blocks(section)],
        width="fluid",
    )


def _blocks(section: Section) -> Iterator[Any]:
    yield wr.H1(section.title)
    yield wr.P(section.summary)
    for table in section.tables:
        yield from _table(table)
    yield from map(wr.CalloutBlock, section.warnings)
    for panel in section.panels:
        if panel.source == "computed":  # W&B plots only what runs have logged.
            yield from _table(_as_table(panel))
        else:
            yield from (wr.H2(panel.title), _grid(panel), wr.P(_caption(panel)))
    for table in section.details:
        yield from _table(table)


def _grid(panel: Panel) -> wr.PanelGrid:
    lines = [line for line in panel.lines if line.run_ids]
    shared: dict[str, Any] = {
        "title": panel.title,
        "log_x": panel.x.log,
        "log_y": panel.y.log,
        "range_y": (None, panel.ceiling),
        "layout": wr.Layout(w=24, h=10),
    }
    if panel.source == "final":
        plot = wr.ScatterPlot(x=wr.Config(panel.x.key), y=wr.SummaryMetric(panel.y.key), **shared)
        colors: dict[Any, Any] = {run: line.color for line in lines for run in line.run_ids}
        return wr.PanelGrid(
            runsets=[_runset(line, groupby=[]) for line in lines],
            panels=[plot],
            custom_run_colors=colors,
        )
    curves = wr.LinePlot(
        x=panel.x.key,
        y=[panel.y.key],
        title_x=panel.x.label,
        title_y=panel.y.label,
        groupby_aggfunc="mean",
        groupby_rangefunc="minmax",
        **shared,
    )
    # A line's runs are seeds of one setting, so this key makes one group of them.
    runsets = [_runset(line, groupby=["config.optimizer"]) for line in lines]
    return wr.PanelGrid(runsets=runsets, panels=[curves])


def _runset(line: Line, groupby: list[str]) -> wr.Runset:
    # By id, so that no other run in the project is taken for a seed of these.
    filters = expr.And(expr.Metric("ID").isin(list(line.run_ids)))
    return wr.Runset(name=_name(line), filters=filters, groupby=groupby)


def _name(line: Line) -> str:
    return f"{line.label} ({line.dashed})" if line.dashed else line.label


def _caption(panel: Panel) -> str:
    """The caption, and in words what a W&B panel cannot mark."""
    sentences = [panel.caption]
    if panel.source == "final":
        sentences.append("Here each point is one run.")
    if level := panel.reference:
        limit = "" if level.limit is None else f" to {level.limit:.4g}"
        sentences.append(f"For reference, {level.label}: {level.value:.4g}{limit}.")
    for line in panel.lines:
        if line.diverged:
            places = ", ".join(f"{x:.6g}" for x in line.diverged)
            sentences.append(f"{_name(line)} diverged at {panel.x.key} {places}.")
    return " ".join(sentences)


def _as_table(panel: Panel) -> Table:
    columns = [dict(zip(line.x, line.y, strict=True)) for line in panel.lines]
    rows = [
        [f"{x:g}", *("" if math.isnan(c.get(x, math.nan)) else f"{c[x]:.4g}" for c in columns)]
        for x in sorted(set().union(*columns))
    ]
    header = [panel.x.label, *map(_name, panel.lines)]
    return Table(f"{panel.title}: {panel.y.label}", header, rows, _caption(panel))


def _table(table: Table) -> Iterator[Any]:
    header, *rows = (
        [MARKDOWN.sub(r"\\\g<0>", " ".join(cell.split())) for cell in row]
        for row in (table.header, *table.rows)
    )
    lines = (f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))
    yield from (wr.H2(table.title), wr.MarkdownBlock("\n".join(lines)))
    if table.caption:
        yield wr.P(table.caption)
