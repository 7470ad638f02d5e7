"""Under a plain cap the program cannot tell, and the cap cannot slip. -s prints the figures."""

import contextlib
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    CAP,
    COMMAND,
    SETTINGS,
    Command,
    Outcome,
    await_output,
    built,
    finish,
    run_capped,
    run_free,
    started,
)

pytestmark = pytest.mark.alone

MOST_STALL_MS = 50 + 20
"""The second part is for reading a kernel's code at its first launch."""


def unaware(*arguments: object) -> Command:
    return built("unaware", *map(str, arguments))


def shown(outcome: Outcome, label: str = "capped") -> Outcome:
    print(f"  {label}: {' '.join(outcome.stdout.split())}")
    return outcome


@pytest.mark.parametrize(("blocks", "count"), [(4096, 2), (1, 2), (132, 100)])
def test_kernels_that_wait_for_the_host_hold_it_briefly(blocks: int, count: int) -> None:
    outcome = shown(run_capped(unaware("waiters", blocks, count), count, cap=0.5))
    assert outcome.number("launches_ms") <= MOST_STALL_MS


def test_harness_that_blocks_its_stream_is_neither_stalled_nor_misled() -> None:
    command = unaware("blocker", 10, 200)
    capped, free = shown(run_capped(command, 550)), shown(run_free(command), "free")
    assert capped.number("worst_ms") <= MOST_STALL_MS + 2 / CAP
    assert capped.number("reading_ms") == pytest.approx(free.number("reading_ms"), rel=0.03)


@pytest.mark.parametrize(("count", "us"), [(1, 200), (1, 2000), (1, 50000), (80, 200)])
def test_spans_read_as_in_a_free_run(count: int, us: int) -> None:
    command = unaware("spans", count, us)
    capped, free = shown(run_capped(command, 5)), shown(run_free(command), "free")
    assert capped.number("median_ms") == pytest.approx(free.number("median_ms"), rel=0.03)
    assert capped.number("p90_ms") < 1.2 * free.number("p90_ms")
    assert capped.number("duty") < CAP * 1.2


@pytest.mark.parametrize("set_up_ms", [1, 60, 1000])
def test_steps_behind_a_set_up_kernel_keep_the_cap(set_up_ms: int) -> None:
    outcome = shown(run_capped(unaware("simulate", set_up_ms, 200), 201, cap=0.5))
    assert outcome.number("duty") == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("us", [50, 1000])
def test_phases_under_the_cap_keep_their_speed_in_short_bursts(us: int) -> None:
    command = unaware("phases", 25, us)
    capped, free = shown(run_capped(command, 500, cap=0.6)), shown(run_free(command), "free")
    assert free.number("phase_ms") / capped.number("phase_ms") >= 0.98
    assert capped.number("burst_ms") < 16


@pytest.mark.parametrize("thousand_rounds", [200, 2000])
def test_another_programs_turns_are_not_billed(thousand_rounds: int) -> None:
    command = unaware("compute", 1200, thousand_rounds)
    alone = run_free(command).number("rate")
    with started(unaware("compute", 30000, 200), None) as other:
        await_output(other, limit_s=15)
        given = run_free(command).number("rate") / alone
        for cap in 0.7, 0.3:
            got = run_capped(command, 8, cap).number("rate") / alone
            print(f"  {got:.3f} of its speed at {cap}, and {given:.3f} with no cap")
            assert 0.9 * min(cap, given) <= got <= cap + 0.03


def test_signals_are_felt_soon_and_buy_nothing() -> None:
    with started(unaware("signals", 20000, 0), 0.1) as job:
        await_output(job, limit_s=15)
        for _ in range(8):
            time.sleep(0.5)
            job.send_signal(signal.SIGINT)
        job.send_signal(signal.SIGHUP)
        outcome = shown(finish(job, limit_s=5))
    assert outcome.number("felt_ms") < 100
    assert outcome.number("duty") < 0.12


def test_paused_job_that_is_hung_up_finishes_under_its_cap(
    monkeypatch: pytest.MonkeyPatch, tmp_path: Path
) -> None:
    monkeypatch.setitem(SETTINGS, "GPUTHROTTLE_DIR", str(tmp_path))
    with started(unaware("signals", 5000, 240), 0.5) as job:
        await_output(job, limit_s=15)
        subprocess.run([COMMAND, "pause", str(job.pid)], env=SETTINGS, check=True)
        time.sleep(0.7)
        job.send_signal(signal.SIGHUP)
        outcome = shown(finish(job, limit_s=8))
    assert outcome.number("duty") < 0.3, "the job was not being held"
    assert outcome.number("last_duty") == pytest.approx(0.5, abs=0.04)


def test_exit_does_not_wait_for_work_behind_gates() -> None:
    start = time.monotonic()
    run_capped(unaware("abandon", 300, 100), 101, cap=0.02, limit_s=8)
    print(f"  left after {time.monotonic() - start:.1f} s")


def test_runtime_program_may_exit_while_its_threads_launch() -> None:
    """About one in eleven of these crashes in CUDA's own teardown, even without the library."""
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(started(unaware("leave", 4, 100 + i), 0.2)) for i in range(12)]
        statuses = [finish(job, limit_s=30).status for job in jobs]
    assert set(statuses) <= {0, -signal.SIGSEGV}
    assert statuses.count(0) >= 7
