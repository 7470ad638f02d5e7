"""Random kernels give the same results on a real card when their twins run in random pieces."""

import pytest
from harness import BUILD, run_free

TWINS = BUILD / "tests" / "twins"
KERNELS = 600
"""`compare` fails if it refuses over 3 in a file, so at least 510 are compared."""
KERNELS_PER_FILE = 20
FIRST = 100_000
FILES = {"physics.ptx": 13, "physics-sm_52.ptx": 13, f"passers-{FIRST}-200.ptx": 200} | {
    f"random/{first}-{KERNELS_PER_FILE}.ptx": KERNELS_PER_FILE
    for first in range(FIRST, FIRST + KERNELS, KERNELS_PER_FILE)
}

# Long enough for budgets of some microseconds to run out.
SCALE = 30


@pytest.mark.parametrize("name", FILES)
def test_twins_match_their_kernels(name: str) -> None:
    outcome = run_free([TWINS / "compare", "--card", f"--scale={SCALE}", TWINS / name], limit_s=180)
    lines = outcome.stdout.splitlines()
    failures = "\n".join(line for line in lines if line.startswith("FAIL") or "refused" in line)
    assert outcome.status == 0, f"{failures}\nit {outcome}"
    assert lines[-1].startswith(f"{FILES[name]} kernels, 0 failed")
    assert ", 0 were suspended" not in lines[-1]
