"""Sees a run of examples/desk.orch to its end with Temporal's SDK and no Orchard code.

Its argument is the server's address. At each of the run's waits it prints a line and
reads one, so that the test can kill the worker and force a rollover in between.
"""

import asyncio
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from temporalio.client import Client, WorkflowHandle, WorkflowUpdateFailedError
from temporalio.exceptions import ApplicationError

Letter = Mapping[str, object]


@dataclass
class Receipt:
    fate: str
    reason: str = ""


@dataclass
class Schema:
    type: str


@dataclass
class Request:
    id: str
    kind: str
    summary: str
    schema: Schema


@dataclass
class Event:
    name: str


@dataclass
class Unused:
    newest: list[Receipt] = field(default_factory=list)


@dataclass
class Status:
    approvals: list[Request] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    kept: int = 0
    unused: Unused = field(default_factory=Unused)


@dataclass
class Run:
    handle: WorkflowHandle[object, str]

    async def status(self) -> Status:
        status: Status = await self.handle.query("status", result_type=Status)
        return status

    async def next_wait(self) -> Status:
        while True:
            status = await self.status()
            if status.approvals or status.events:
                return status
            await asyncio.sleep(0.1)

    async def send(self, name: str, letter: Letter) -> str:
        """Sends an Update, and gives the letter's fate."""
        receipt: Receipt = await self.handle.execute_update(
            name, letter, result_type=Receipt
        )
        return receipt.fate

    async def expect_refusal(self, name: str, letter: Letter, reason: str) -> None:
        try:
            fate = await self.send(name, letter)
        except WorkflowUpdateFailedError as failure:
            assert isinstance(failure.cause, ApplicationError), failure.cause
            assert failure.cause.type == "refused", failure.cause
            assert reason in failure.cause.message, failure.cause
        else:
            raise AssertionError(f"{letter} was not refused, but is {fate}")


async def pause(wait: str) -> None:
    print("waits for", wait, flush=True)
    await asyncio.to_thread(input)


async def give_order_number(run: Run) -> None:
    [question] = (await run.next_wait()).approvals
    assert (question.kind, question.schema.type) == ("ask", "integer"), question
    await pause("the answer")

    misfit = {"id": question.id, "value": "seventeen"}
    await run.expect_refusal("answer", misfit, "seventeen")
    await run.expect_refusal("answer", {"id": "a999", "value": 17}, "a999")
    assert await run.send("answer", {"id": question.id, "value": 17}) == "used"


async def edit_refund(run: Run) -> None:
    [refund] = (await run.next_wait()).approvals
    assert refund.kind == "unsafe" and "80" in refund.summary, refund
    await pause("the approval")

    approval = {"id": refund.id, "approve": True, "by": "manager"}
    misfit = {**approval, "set": {"amount": "plenty"}}
    await run.expect_refusal("approval", misfit, "amount")
    await run.expect_refusal("approval", {**approval, "set": {"tip": 1}}, "tip")

    # A signal cannot be refused, so an edit in the wrong place shows in the status.
    await run.handle.signal("approval", {**approval, "amount": "$40"})
    status = await run.status()
    assert status.approvals == [refund], status
    assert "amount" in status.unused.newest[-1].reason, status

    assert await run.send("approval", {**approval, "set": {"amount": "$40"}}) == "used"


async def steer(run: Run) -> None:
    assert (await run.next_wait()).events == [Event("payment")]
    await pause("the payment")

    message = {"id": "chat-1", "text": "Say sorry, too."}
    assert await run.send("steer", message) == "kept"
    await pause("the payment, and is steered")
    assert await run.send("steer", message) == "duplicate"
    assert (await run.status()).kept == 1


async def report_payment(run: Run) -> None:
    misfit = {"name": "payment", "value": {"amount": "$40.00"}}
    await run.expect_refusal("event", misfit, "reference")
    payment = {"reference": "pay-1", "amount": "$40.00"}
    await run.handle.signal("event", {"name": "payment", "value": payment})


async def main(address: str) -> None:
    client = await Client.connect(address)
    handle = await client.start_workflow(
        "Desk",
        args=["My order came broken.", {"rollover_events": 1}],
        id="mail",
        task_queue="orchard",
        result_type=str,
    )
    run = Run(handle)
    await give_order_number(run)
    await edit_refund(run)
    await steer(run)
    await report_payment(run)
    print(await handle.result())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
