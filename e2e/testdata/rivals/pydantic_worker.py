"""Pydantic AI on Temporal, with the default settings of its activities."""

import asyncio
import sys

from temporalio import workflow
from temporalio.client import Client
from temporalio.worker import Worker

# Temporal's sandbox loads a workflow's module again for each run. Passing the agent's
# module through, as Temporal advises, keeps that from building new HTTP clients.
with workflow.unsafe.imports_passed_through():
    from pydantic_agent import agent
    from pydantic_ai.durable_exec.temporal import PydanticAIPlugin, PydanticAIWorkflow
    from pydantic_ai.usage import UsageLimits


@workflow.defn
class Reader(PydanticAIWorkflow):
    __pydantic_ai_agents__ = (agent,)

    @workflow.run
    async def run(self, prompt: str) -> str:
        result = await agent.run(prompt, usage_limits=UsageLimits(request_limit=100))
        return str(result.output)


async def main() -> None:
    client = await Client.connect(sys.argv[1], plugins=[PydanticAIPlugin()])
    await Worker(client, task_queue="pydantic", workflows=[Reader]).run()


if __name__ == "__main__":
    asyncio.run(main())
