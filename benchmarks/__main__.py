"""Times every extractor, strategy, model, reader and command, and prints one Markdown table.

Figures are CPU seconds on one thread, on a usual input and on one of ten times its size. Python and
the peer run warm and in alternation, and the best round counts. The command runs once, as a new
process with an empty feature cache. It also reads and writes files, and may draw a report.
"""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.cases import entries
from benchmarks.measuring import ONE_THREAD, measure, table


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="*", help="Kinds or names, such as reader, rf or segment.")
    parser.add_argument("--no-cli", action="store_true", help="Time only Python and the peers.")
    parser.add_argument("--jobs", type=int, default=2, help="Entries timed at once. 2 by default.")
    options, every = parser.parse_args(), entries()
    words = {entry: {*entry, entry[1].split()[0]} for entry in every}
    if unknown := set(options.only).difference(*words.values()):
        parser.error(f"There is no kind or entry called {', '.join(sorted(unknown))}.")
    chosen = [entry for entry in every if not options.only or words[entry] & set(options.only)]
    os.environ.update(ONE_THREAD)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    rows = []
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        started = [pool.submit(measure, *entry, not options.no_cli) for entry in chosen]
        for entry, future in zip(chosen, started, strict=True):
            if error := future.exception():
                print(*entry, f"failed: {error!r}", file=sys.stderr)
            else:
                rows.append(future.result())
                print(*entry, f"took {rows[-1].spent:.1f} s", file=sys.stderr)
    print(table(rows))
    sys.exit(len(rows) < len(chosen))


if __name__ == "__main__":
    main()
