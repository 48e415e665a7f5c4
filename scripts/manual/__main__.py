"""python -m scripts.manual CUDA_MODULE: rewrites the support tables and the figures."""

import sys

from scripts.manual import ROOT, figures, registry, support

registry.load_plugin(sys.argv[1])
for page in support.PAGES:
    page.write_text(support.renewed(page), encoding="utf-8")
for name, svg in figures.draw_all().items():
    (ROOT / "docs/figures" / name).write_text(svg, encoding="utf-8")
