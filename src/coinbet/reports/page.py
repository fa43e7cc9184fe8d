"""Write a document as one HTML page that needs no other file, and its figures as files too."""

import hashlib
import re
from base64 import b64encode
from pathlib import Path

import jinja2
import joblib

from coinbet.reports import figures
from coinbet.reports.document import Document

FIGURE_LINK = re.compile(r'href="(figures/[\w-]+\.(?:pdf|png))"')


def write(document: Document, folder: Path) -> Path:
    """Write `folder`/index.html and `folder`/figures, and return the page's path."""
    page = folder / "index.html"
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    if page.exists():
        # A stale figure could end up in a paper. Files that the last page did not make stay.
        for link in FIGURE_LINK.findall(page.read_text("utf-8", errors="replace")):
            (folder / link).unlink(missing_ok=True)

    panels = {
        f"figures/{slug(section.title)}-{slug(panel.name)}": panel
        for section in document.sections
        for panel in section.panels
    }
    # Figures are most of a report's time. A worker takes as long to start as a few of them.
    workers = max(1, min(joblib.cpu_count(), len(panels) // 6))
    joblib.Parallel(workers)(
        joblib.delayed(figures.save)(panel, folder.resolve() / stem)
        for stem, panel in panels.items()
    )
    images = {stem: b64encode((folder / f"{stem}.png").read_bytes()).decode() for stem in panels}

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("coinbet.reports", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = templates.get_template("page.html").render(document=document, images=images, slug=slug)
    page.write_text(html, "utf-8")
    return page


def slug(text: str) -> str:
    """A name that is safe for a file and for LaTeX. A hash keeps altered names distinct."""
    name = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:80].strip("-")
    digest = hashlib.sha256(text.encode()).hexdigest()[:6]
    return name if name == text else f"{name}-{digest}".lstrip("-")
