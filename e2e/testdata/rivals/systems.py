"""Starts, drives and kills each system, in a folder of its own."""

import asyncio
import fcntl
import json
import os
import signal
import sqlite3
import sys
from abc import ABC, abstractmethod
from asyncio.subprocess import PIPE, Process
from contextlib import AsyncExitStack, closing
from pathlib import Path

from temporalio.client import Client, WorkflowHandle, WorkflowHistoryEventFilterType

HERE = Path(__file__).parent


async def kill(process: Process) -> None:
    if process.returncode is None:
        process.kill()
    await process.wait()


def peak_memory(process: Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def cpu_seconds(process: Process) -> float:
    after_name = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2]
    user, kernel = after_name.split()[11:13]
    return (int(user) + int(kernel)) / os.sysconf("SC_CLK_TCK")


def pragma(database: Path, name: str) -> str:
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as db:
        return str(db.execute(f"PRAGMA {name}").fetchone()[0])


class System(ABC):
    title: str
    worker: Process
    server: Process | None = None
    # What the running worker has said of its own settings.
    reported = ""

    def __init__(self, folder: Path, model_url: str, cleanup: AsyncExitStack) -> None:
        self.folder = folder
        self.cleanup = cleanup
        # Nothing else is inherited, so no key, proxy or tracing reaches a system.
        self.environment = {
            "HOME": str(folder),
            "MODEL_URL": model_url,
            "OPENAI_API_KEY": "unused",
            "LANGSMITH_TRACING": "false",
            "PYTHONPYCACHEPREFIX": sys.pycache_prefix or "",
        }

    @abstractmethod
    def command(self) -> list[str]:
        """Returns the worker's command line."""

    @abstractmethod
    async def delegate(self, names: list[str]) -> list[str]:
        """Does one run for each name, all at once, and returns their answers."""

    @abstractmethod
    async def bare_steps(self, name: str, steps: int) -> int:
        """Does one run of steps that end at once, and returns how many it did."""

    async def start(self) -> None:
        self.worker = await self.spawn(self.command())

    async def restart(self) -> None:
        self.worker = await self.spawn(self.command())

    async def spawn(self, command: list[str]) -> Process:
        with (self.folder / "log").open("a") as log:
            process = await asyncio.create_subprocess_exec(
                *command,
                cwd=self.folder,
                env=self.environment,
                stdin=PIPE,
                stdout=PIPE,
                stderr=log,
            )
        self.cleanup.push_async_callback(kill, process)
        return process

    async def history_bytes(self) -> int | None:
        return None

    def cpu_seconds(self) -> float:
        return sum(cpu_seconds(p) for p in (self.worker, self.server) if p)

    def databases(self) -> list[Path]:
        return sorted(self.folder.rglob("*.db"))

    def stored_bytes(self) -> int:
        """Counts the pages in use, whether or not they have left the write-ahead log."""
        total = 0
        for db in self.databases():
            pages = int(pragma(db, "page_count")) - int(pragma(db, "freelist_count"))
            total += pages * int(pragma(db, "page_size"))
        return total

    def settings(self) -> str:
        modes = [
            f"{db.name} journal_mode={pragma(db, 'journal_mode')}"
            for db in self.databases()
        ]
        return ", ".join(filter(None, [*modes, self.reported]))


class OnTemporal(System):
    """A worker on Orchard's embedded server, whose runs Temporal's client starts."""

    queue: str
    client: Client
    latest: list[WorkflowHandle[object, object]]

    async def start(self) -> None:
        home = self.folder / ".orchard"
        home.mkdir(mode=0o700)
        (home / "temporal").mkdir()
        # The server stays for as long as a client holds this lock.
        lease = self.cleanup.enter_context((home / "temporal/clients.lock").open("w"))
        fcntl.flock(lease, fcntl.LOCK_SH)
        self.server = await self.spawn(
            [os.environ["ORCH_BINARY"], "__server", str(home)]
        )
        record = home / "temporal/server.json"
        while not (record.exists() and record.read_text()):
            await asyncio.sleep(0.05)
        self.address: str = json.loads(record.read_text())["address"]
        self.client = await Client.connect(self.address)
        await super().start()

    async def execute(self, workflow: str, name: str, argument: object) -> object:
        run = await self.client.start_workflow(
            workflow, argument, id=name, task_queue=self.queue
        )
        self.latest.append(run)
        return await run.result()

    async def delegate(self, names: list[str]) -> list[str]:
        self.latest = []
        answers = await asyncio.gather(*(self.execute("Reader", n, n) for n in names))
        return [str(answer) for answer in answers]

    async def bare_steps(self, name: str, steps: int) -> int:
        self.latest = []
        return int(str(await self.execute("Steps.go", name, {"steps": steps})))

    async def history_bytes(self) -> int:
        """Sums the latest job's histories, through every continue-as-new."""
        total = 0
        for run in self.latest:
            run_id = run.first_execution_run_id
            while run_id:
                execution = self.client.get_workflow_handle(run.id, run_id=run_id)
                described = await execution.describe()
                total += described.raw_info.history_size_bytes
                last = await execution.fetch_history(
                    event_filter_type=WorkflowHistoryEventFilterType.CLOSE_EVENT
                )
                ending = last.events[
                    -1
                ].workflow_execution_continued_as_new_event_attributes
                run_id = ending.new_execution_run_id
        return total


class Orchard(OnTemporal):
    title = "Orchard"
    queue = "orchard"

    def command(self) -> list[str]:
        allowed = ["--allow-env", "MODEL_URL", "--allow-local-http"]
        return [
            os.environ["ORCH_BINARY"],
            "worker",
            "--agents",
            str(HERE / "agents"),
            *allowed,
        ]


class PydanticAI(OnTemporal):
    title = "Pydantic AI"
    queue = "pydantic"

    def command(self) -> list[str]:
        return [sys.executable, str(HERE / "pydantic_worker.py"), self.address]


class InProcess(System):
    """A library with no server. Its program takes a job, and answers, in a line of JSON."""

    async def ask(
        self, names: list[str], bare_steps: int = 0, resume: bool = False
    ) -> list[str]:
        assert self.worker.stdin and self.worker.stdout
        job = {"names": names, "bare_steps": bare_steps, "resume": resume}
        worker = self.worker
        self.worker.stdin.write(json.dumps(job).encode() + b"\n")
        line = await self.worker.stdout.readline()
        if not line:
            await worker.wait()
            if resume or worker.returncode != -signal.SIGKILL:
                raise RuntimeError(f"the worker exited with {worker.returncode}")
            await self.restarted.wait()
            return await self.ask(names, bare_steps, resume=True)
        reply = json.loads(line)
        self.reported = reply["settings"]
        return list(reply["answers"])

    async def start(self) -> None:
        self.restarted = asyncio.Event()
        await super().start()

    async def restart(self) -> None:
        await super().restart()
        self.restarted.set()

    async def delegate(self, names: list[str]) -> list[str]:
        return await self.ask(names)

    async def bare_steps(self, name: str, steps: int) -> int:
        answers = await self.ask([name], bare_steps=steps)
        return int(answers[0])


class LangGraph(InProcess):
    title = "LangGraph"

    def command(self) -> list[str]:
        return [sys.executable, str(HERE / "langgraph_worker.py")]


class DBOS(InProcess):
    title = "DBOS Go"

    def command(self) -> list[str]:
        return [os.environ["DBOS_BINARY"]]


SYSTEMS: dict[str, type[System]] = {
    "orchard": Orchard,
    "pydantic": PydanticAI,
    "langgraph": LangGraph,
    "dbos": DBOS,
}
