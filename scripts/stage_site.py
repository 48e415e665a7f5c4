"""stage_site.py FOLDER: gathers the manual's pages and what they link to, for the site's generator.

They are laid out as the repository is, so one link serves both.
"""

import re
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
LINK = re.compile(r"(?<=\]\()[^):#]+")


def shown_as(name: str) -> str:
    """A browser shows a text file, and would save a header."""
    return name if name.endswith((".md", ".svg")) else f"{name}.txt"


def place_for(folder: Path, source: Path) -> Path:
    place = folder / shown_as(str(source.resolve().relative_to(ROOT.resolve())))
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def stage(page: Path, folder: Path) -> None:
    def follow(link: re.Match[str]) -> str:
        target = page.parent / link[0]
        if not target.is_file() or target.suffix == ".md":
            return link[0]
        shutil.copyfile(target, place_for(folder, target))
        return shown_as(link[0])

    text = LINK.sub(follow, page.read_text(encoding="utf-8"))
    place_for(folder, page).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    staged = Path(sys.argv[1])
    for old in list(staged.rglob("*.md")):
        old.unlink()
    for each in *ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"):
        stage(each, staged)
    shutil.copy(ROOT / "docs/site.css", staged)
