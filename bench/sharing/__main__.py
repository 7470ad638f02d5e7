"""The sharing suite's command line."""

import sys

from bench import arguments
from bench.sharing import cases, scores
from bench.suite import Suite

parser = arguments.new_parser("bench.sharing", "Measures groups, reservations and the command.")
arguments.add_selection(parser, "--cases", cases.CASES)
parser.add_argument("--settle-s", type=float, default=0.4, help="before each span (%(default)s)")
parser.add_argument("--span-s", type=float, default=2.5, help="each measurement (%(default)s)")
sys.exit(Suite("sharing", "Sharing a GPU", scores.METHOD, cases.measure, scores.judge).main(parser))
