import argparse
import re
from pathlib import Path

import mxkit
from bench.peers import chart, indexing, measure, mx, norm, report

parser = argparse.ArgumentParser(description="Compares mxkit with its peers.")
parser.add_argument("--rounds", type=int, default=9)
parser.add_argument("--into", type=Path, default=Path("docs"), help="for peers.md and peers.svg")
parser.add_argument("--only", metavar="RE", help="print the tables that match, and write nothing")
options = parser.parse_args()

threads = mxkit.get_num_threads()
results = {
    table: {
        size: (
            measure.compare(table, size, 1, options.rounds),
            measure.compare(table, size, threads, options.rounds),
        )
        for size in table.sizes
    }
    for table in mx.TABLES + norm.TABLES + indexing.TABLES
    if re.search(options.only or "", table.title)
}
if options.only:
    for table in results:
        print(*report.section(table, results), sep="\n")
else:
    beside = measure.beside_matrix_products(512, threads)
    page = report.page(results, beside, threads, options.rounds)
    print(page)
    options.into.mkdir(parents=True, exist_ok=True)
    (options.into / "peers.md").write_text(page, encoding="utf-8")
    chart.draw(results, options.into / "peers.svg")
