"""Runs the same jobs on Orchard and on its rivals, and prints a table."""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import report
from jobs import JOBS, Figures, Sizes, converse
from model import ModelServer, Script
from systems import SYSTEMS

QUICK = Sizes(steps=6, runs_at_once=4, steps_of_each=2, bare_steps=20)
WITH_BARE_STEPS = ("orchard", "dbos")
TRIAL_SECONDS = 900


async def trial(
    job: str, name: str, model: ModelServer, sizes: Sizes, folder: Path
) -> tuple[Figures, str]:
    """Does one job on new processes, and returns its figures and the system's settings."""
    async with AsyncExitStack() as cleanup, asyncio.timeout(TRIAL_SECONDS):
        system = SYSTEMS[name](folder, model.url, cleanup)
        await system.start()
        await converse(system, model, [Script("warm-up", steps=2)])
        figures = await JOBS[job](system, model, sizes)
        return figures, system.settings()


async def watched(
    job: str, name: str, model: ModelServer, sizes: Sizes
) -> tuple[Figures, str]:
    """Ends a trial at the first wrong request, which a system would only send again."""
    folder = Path(tempfile.mkdtemp(prefix=f"{name}-{job}-")).resolve()
    try:
        async with asyncio.TaskGroup() as group:
            running = group.create_task(trial(job, name, model, sizes, folder))
            while not running.done():
                await asyncio.wait([running], timeout=0.5)
                if model.faults:
                    raise ValueError(
                        f"the model server refused a request: {model.faults[0]}"
                    )
    except Exception:
        print(f"{name} failed at {job}; its log is in {folder}", file=sys.stderr)
        raise
    shutil.rmtree(folder)
    return running.result()


async def compare(
    jobs: list[str], systems: list[str], rounds: int, sizes: Sizes
) -> None:
    model = ModelServer()
    results: report.Results = {}
    settings: dict[str, str] = {}
    began, load = time.monotonic(), os.getloadavg()[0]
    for number in range(rounds):
        for job in jobs:
            # A recovery is mostly a fixed timeout, so more rounds would only wait longer.
            if job == "kill" and number > 0:
                continue
            for name in reversed(systems) if number % 2 else systems:
                if job == "step" and name not in WITH_BARE_STEPS:
                    continue
                figures, settings[name] = await watched(job, name, model, sizes)
                results.setdefault((job, name), []).append(figures)
                shown = ", ".join(
                    f"{key} {value:.4g}" for key, value in figures.items()
                )
                print(f"round {number + 1}, {job}, {name}: {shown}", file=sys.stderr)
    took = time.monotonic() - began
    print(
        f"Rounds: {rounds}, in {took:.0f} s. Cores: {os.cpu_count()}. Load at the start: {load:.1f}."
    )
    report.print_figures(results, jobs, systems, sizes)
    report.print_ratios(results)
    report.print_settings(settings)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/rivals", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="one small round, to see that all works"
    )
    parser.add_argument(
        "--rounds", type=int, default=3, help="3 by default; the kill is done once"
    )
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    rounds, sizes = (1, QUICK) if options.quick else (options.rounds, Sizes())
    asyncio.run(compare(options.jobs, options.systems, rounds, sizes))


if __name__ == "__main__":
    main()
