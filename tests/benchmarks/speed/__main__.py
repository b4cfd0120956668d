"""The speed benchmark. It needs mu, bogofilter, a display with a window manager, and an idle machine."""

import argparse
import compileall
import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import nbdesk
from tests.benchmarks.speed import features, peers, scale

SECTIONS = ["peers", "sorting", "scale", "commands", "formats"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.speed", description=__doc__)
    parser.add_argument("corpora", type=Path, help="the directory of unpacked corpora")
    parser.add_argument("work", type=Path, help="a scratch directory; its mailboxes are reused")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--size", type=int, default=100_000, help="messages in the large library")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    corpora_directory, work_directory = options.corpora.resolve(), options.work.resolve()
    # An installed copy has bytecode files, even with PYTHONDONTWRITEBYTECODE set.
    compileall.compile_dir(Path(nbdesk.__file__).parent, quiet=1)
    work_directory.mkdir(parents=True, exist_ok=True)
    if "peers" in options.only:
        peers.compare_import_and_retraining(corpora_directory, work_directory, options.repeats)
    if "sorting" in options.only:
        peers.compare_classification(corpora_directory, work_directory, options.repeats)
    if "scale" in options.only:
        scale.measure_large_library(corpora_directory, work_directory, options.size, options.repeats)
    if "commands" in options.only:
        features.measure_commands(work_directory, options.repeats)
    if "formats" in options.only:
        features.measure_formats(corpora_directory, work_directory)
