import argparse
from pathlib import Path

import mxkit
from bench.peers import chart, measure, report

parser = argparse.ArgumentParser(description="Compares mxkit with its peers.")
parser.add_argument("--rounds", type=int, default=9)
parser.add_argument("--into", type=Path, default=Path("docs"), help="for peers.md and peers.svg")
options = parser.parse_args()
options.into.mkdir(parents=True, exist_ok=True)

threads = mxkit.get_num_threads()
results = {
    (format, rows): (
        measure.compare(format, rows, 1, options.rounds),
        measure.compare(format, rows, threads, options.rounds),
    )
    for format in report.FORMATS
    for rows in (1, 64, 512, 16384)
}
page = report.page(results, measure.beside_matrix_products(512, threads), threads, options.rounds)
print(page)
(options.into / "peers.md").write_text(page, encoding="utf-8")
chart.draw(results, options.into / "peers.svg")
