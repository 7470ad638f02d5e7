"""The power suite's command line."""

import sys

from bench import arguments
from bench.catalog import JOBS
from bench.power import cases, plots, scores
from bench.suite import Suite

parser = arguments.new_parser("bench.power", "Measures energy, and limits on power and heat.")
arguments.add_selection(parser, "--cases", cases.CASES)
parser.add_argument("--job", choices=JOBS, default="matmul", help="the load (%(default)s)")
add = parser.add_argument_group("times, in seconds").add_argument
add("--free-s", type=float, default=7.0, help="to heat the card (%(default)s)")
add("--duty-s", type=float, default=2.5, help="at each duty (%(default)s)")
add("--power-s", type=float, default=8.0, help="at each power limit (%(default)s)")
add("--floor-s", type=float, default=6.0, help="at a limit below idle power (%(default)s)")
add("--cool-s", type=float, default=6.0, help="the longest wait for a cool card (%(default)s)")
add("--temp-s", type=float, default=14.0, help="at the temperature limit (%(default)s)")
drawn = {"duty": plots.against_duty, "limits": plots.over_time}
suite = Suite("power", "Power and heat", scores.METHOD, cases.measure, scores.judge, drawn)
sys.exit(suite.main(parser))
