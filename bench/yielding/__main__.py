"""The yielding suite's command line."""

import sys

from bench import arguments
from bench.catalog import JOBS
from bench.suite import Suite
from bench.yielding import cases, plots, scores

parser = arguments.new_parser("bench.yielding", "Measures a job that steps aside.")
arguments.add_selection(parser, "--jobs", JOBS)
arguments.add_selection(parser, "--cases", cases.CASES)
add = parser.add_argument
add("--settle-s", type=float, default=0.7, help="before each span (%(default)s)")
add("--span-s", type=float, default=3.0, help="each measurement (%(default)s)")
add("--software", action="store_true", help="render on the CPU, only to try the suite out")
drawn = {"frames": plots.frames, "reaction": plots.reaction}
suite = Suite("yield", "Yielding", scores.METHOD, cases.measure, scores.judge, drawn)
sys.exit(suite.main(parser))
