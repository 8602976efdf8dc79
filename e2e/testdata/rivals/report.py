"""Prints the medians of the rounds as Markdown."""

from collections.abc import Callable
from statistics import median

from jobs import Figures, Sizes
from systems import SYSTEMS

# Each round's figures, by job and system.
Results = dict[tuple[str, str], list[Figures]]
Row = tuple[str, str, Callable[[float], str]]


def seconds(value: float) -> str:
    return f"{value:.2f} s" if value < 10 else f"{value:.1f} s"


def milliseconds(value: float) -> str:
    return f"{value * 1000:.2f} ms"


def megabytes(value: float) -> str:
    return f"{value / 1e6:.1f} MB" if value < 20e6 else f"{value / 1e6:.0f} MB"


def count(value: float) -> str:
    return f"{value:g}"


DELEGATIONS: list[Row] = [
    ("time", "time", seconds),
    ("CPU, with the server's", "cpu", seconds),
    ("stored", "stored", megabytes),
    ("Temporal's history", "history", megabytes),
    ("peak memory", "memory", megabytes),
    ("the server's peak memory", "server_memory", megabytes),
    ("sent to the model", "sent", megabytes),
    ("calls repeated", "repeats", count),
]
ROWS: dict[str, list[Row]] = {
    "delegation": DELEGATIONS,
    "crowd": DELEGATIONS,
    "step": [
        ("time", "time", milliseconds),
        ("CPU, with the server's", "cpu", milliseconds),
    ],
    "kill": [
        ("model calls repeated", "model_repeats", count),
        ("tool calls repeated", "tool_repeats", count),
        ("time to recover", "recovery", seconds),
    ],
}
# Each is a label, a job, a figure, the rival and the goal.
RATIOS = [
    ("The delegation's time", "delegation", "time", "pydantic", "at most 0.5"),
    (
        "The delegation's history",
        "delegation",
        "history",
        "pydantic",
        "at most 0.067 (1/15)",
    ),
    ("A step of the delegation", "delegation", "time", "dbos", "at most 6"),
    ("A bare step", "step", "time", "dbos", "at most 6"),
]


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |")


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def print_figures(
    results: Results, jobs: list[str], systems: list[str], sizes: Sizes
) -> None:
    headings = {
        "delegation": f"A delegation of {sizes.steps} steps",
        "crowd": f"{sizes.runs_at_once} runs at once, of {sizes.steps_of_each} steps",
        "step": "A bare step",
        "kill": "`kill -9` halfway through the delegation",
    }
    print_header("", *(SYSTEMS[system].title for system in systems))
    for job in jobs:
        print_row(f"**{headings[job]}**", *("" for _ in systems))
        for label, name, show in ROWS[job]:
            cells = []
            for system in systems:
                values = [f[name] for f in results.get((job, system), []) if name in f]
                cells.append(show(median(values)) if values else "")
            if any(cells):
                print_row(label, *cells)


def print_ratios(results: Results) -> None:
    print_header("Orchard's", "Against", "Ratio", "Least and most", "Goal")
    for label, job, name, rival, goal in RATIOS:
        pairs = zip(results.get((job, "orchard"), []), results.get((job, rival), []))
        if ratios := [ours[name] / theirs[name] for ours, theirs in pairs]:
            spread = f"{min(ratios):.3g} to {max(ratios):.3g}"
            print_row(
                label, SYSTEMS[rival].title, f"{median(ratios):.3g}", spread, goal
            )


def print_settings(settings: dict[str, str]) -> None:
    print_header("System", "Settings read back")
    for system, text in settings.items():
        print_row(SYSTEMS[system].title, text)
