"""The jobs. Each takes a system that has started, and returns what it measured."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from model import ModelServer, Script
from systems import System, kill, peak_memory

Figures = dict[str, float]


@dataclass(frozen=True)
class Sizes:
    steps: int = 100
    runs_at_once: int = 100
    steps_of_each: int = 4
    bare_steps: int = 300


async def converse(system: System, model: ModelServer, scripts: list[Script]) -> None:
    model.expect(scripts)
    answers = await system.delegate([script.name for script in scripts])
    if answers != [script.answer for script in scripts]:
        raise ValueError(f"wrong answers: {answers}")


async def measure(system: System, work: Callable[[], Awaitable[None]]) -> Figures:
    stored, cpu = system.stored_bytes(), system.cpu_seconds()
    began = time.monotonic()
    await work()
    figures = {"time": time.monotonic() - began}
    figures["cpu"] = system.cpu_seconds() - cpu
    figures["memory"] = peak_memory(system.worker)
    if system.server:
        figures["server_memory"] = peak_memory(system.server)
    figures["stored"] = system.stored_bytes() - stored
    if history := await system.history_bytes():
        figures["history"] = history
    return figures


async def delegations(
    system: System, model: ModelServer, runs: int, steps: int
) -> Figures:
    scripts = [Script(f"run-{n}", steps) for n in range(runs)]
    figures = await measure(system, lambda: converse(system, model, scripts))
    figures["sent"] = sum(script.request_bytes for script in scripts)
    figures["repeats"] = sum(sum(script.repeats()) for script in scripts)
    return figures


async def delegation(system: System, model: ModelServer, sizes: Sizes) -> Figures:
    return await delegations(system, model, 1, sizes.steps)


async def crowd(system: System, model: ModelServer, sizes: Sizes) -> Figures:
    return await delegations(system, model, sizes.runs_at_once, sizes.steps_of_each)


async def step(system: System, _model: ModelServer, sizes: Sizes) -> Figures:
    async def work() -> None:
        done = await system.bare_steps("bare", sizes.bare_steps)
        if done != sizes.bare_steps:
            raise ValueError(f"{done} steps were done, of {sizes.bare_steps}")

    await system.bare_steps("warm-bare", 3)
    figures = await measure(system, work)
    return {name: figures[name] / sizes.bare_steps for name in ("time", "cpu")}


async def crash(system: System, model: ModelServer, sizes: Sizes) -> Figures:
    half = sizes.steps // 2
    script = Script("run-0", sizes.steps, hold_at=half)
    async with asyncio.TaskGroup() as group:
        group.create_task(converse(system, model, [script]))
        while not script.holding.is_set():
            await asyncio.sleep(0.01)
        killed_at = time.monotonic()
        await kill(system.worker)
        script.killed.set()
        await system.restart()
    model_repeats, tool_repeats = script.repeats()
    return {
        "model_repeats": model_repeats,
        "tool_repeats": tool_repeats,
        "recovery": script.first_asked[half + 1] - killed_at,
    }


JOBS = {"delegation": delegation, "crowd": crowd, "step": step, "kill": crash}
