import argparse
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import mxkit
from bench.peers import chart, indexing, matmul, measure, mx, norm, report, training
from bench.peers.contender import Table
from bench.peers.matmul import report as matmul_report


def shape(text: str) -> tuple[int, int]:
    n, k = map(int, text.split("x"))
    return n, k


parser = argparse.ArgumentParser(description="Compares mxkit with its peers.")
parser.add_argument("--rounds", type=int, default=9)
parser.add_argument("--into", type=Path, default=Path("docs"), help="for the pages and the chart")
parser.add_argument("--suite", choices=("matmul", "others"), help="run it alone, for its own page")
parser.add_argument("--only", metavar="RE", help="print the tables that match, and write nothing")
tuning = parser.add_argument_group("parts of the matmul suite, which print and write nothing")
tuning.add_argument("--shape", type=shape, nargs="+", metavar="NxK", help="of the weights")
tuning.add_argument("--rows", type=int, nargs="+", metavar="M", help="of the activations")
tuning.add_argument("--threads", type=int, nargs="+", metavar="T")
tuning.add_argument("--who", metavar="RE", help="the contenders whose names match")
options = parser.parse_args()

is_tuning = any((options.shape, options.rows, options.threads, options.who))
if is_tuning and options.suite == "others":
    parser.error("--shape, --rows, --threads and --who are for the matmul suite")
contenders = [who for who in matmul.CONTENDERS if re.search(options.who or "", who.name)]
if not contenders:
    parser.error("--who matches none of: " + "; ".join(who.name for who in matmul.CONTENDERS))
writes = not (is_tuning or options.only)
threads = mxkit.get_num_threads()


def compare(tables: Iterable[Table], counts: Sequence[int]) -> report.Results:
    return {
        table: {
            size: [measure.compare(table, size, count, options.rounds) for count in counts]
            for size in table.sizes
        }
        for table in tables
        if re.search(options.only or "", table.title)
    }


def write(name: str, page: str) -> None:
    print(page)
    options.into.mkdir(parents=True, exist_ok=True)
    (options.into / name).write_text(page, encoding="utf-8")


if options.suite in (None, "others") and not is_tuning:
    results = compare(mx.TABLES + norm.TABLES + indexing.TABLES + training.TABLES, (1, threads))
    if writes:
        beside = measure.beside_matrix_products(512, threads)
        write("peers.md", report.page(results, beside, threads, options.rounds))
        chart.draw(results, options.into / "peers.svg")
    else:
        for table in results:
            print(*report.section(table, results), sep="\n")

if options.suite in (None, "matmul"):
    tables = matmul.tables(options.shape or matmul.SHAPES, options.rows or matmul.ROWS, contenders)
    results = compare(tables, options.threads or (1, threads))
    if writes:
        write("matmul-peers.md", matmul_report.page(results, threads, options.rounds))
    else:
        print(*matmul_report.sections(results), sep="\n")
