import math

import matplotlib.style
import pytest

from coinbet.reports import figures
from coinbet.reports.document import Axis, Line, Panel


@pytest.fixture(autouse=True)
def style():
    with matplotlib.style.context(["default", figures.STYLE]):
        yield


def draw(*lines, ceiling=None):
    x, y = Axis("scale", log=True), Axis("loss", log=True)
    figure = figures.draw(Panel("name", "title", "caption", x, y, lines, ceiling=ceiling))
    figure.draw_without_rendering()
    return figure


def test_diverged_and_off_scale_points_are_visible_and_do_not_cover_each_other():
    lines = [
        Line(name, "red", [1, 10, 1000], [0.5, 1e305, math.nan], marker="o", diverged=[1000])
        for name in "ab"
    ]
    figure = draw(*lines, ceiling=3)
    [axes] = figure.axes
    marks = [line for line in axes.lines if line.get_marker() in ("x", "^")]
    places = {tuple(mark.get_transform().transform(mark.get_xydata())[0]) for mark in marks}
    assert len(places) == 4
    assert all(figure.bbox.contains(*place) for place in places)
    assert axes.get_ylim()[1] == 3 and axes.get_xlim()[1] >= 1000


def test_names_are_neither_math_nor_hidden_nor_cut_off():
    names = [r"$\notmath$", "_private", "Adam, " + "optimizer.betas=[0.9,0.95] " * 8 + "end"]
    figure = draw(*(Line(name, "red", [1, 10], [1, 2]) for name in names))
    [legend] = figure.legends
    assert [text.get_text().replace("\n", " ") for text in legend.get_texts()] == names
    assert all(figure.bbox.contains(*corner) for corner in legend.get_window_extent().corners())
