"""A hook for MkDocs: the site is laid out as the repository is, so one link serves both."""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    linked = {
        (page.parent / target).resolve()
        for page in pages
        for target in re.findall(r"\]\(([^):#]+)", page.read_text(encoding="utf-8"))
    }
    site = Files([file for file in files if file.src_dir != config.docs_dir])
    for path in sorted(filter(Path.is_file, linked.union(pages))):
        name = os.path.relpath(path, ROOT)
        # A browser shows a text file, and would save a header.
        target = None if path.suffix in (".md", ".svg") else f"{name}.txt"
        site.append(File(name, str(ROOT), config.site_dir, False, dest_uri=target))
    return site
