"""The agent that pydantic_worker.py serves."""

import os

import httpx
from pydantic_ai import Agent
from pydantic_ai.durable_exec.temporal import TemporalDurability
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

URL = os.environ["MODEL_URL"]
pages = httpx.AsyncClient(base_url=URL, timeout=60)


async def page(name: str) -> str:
    """Read a page."""
    response = await pages.get(f"/pages/{name}")
    return str(response.raise_for_status().text)


agent = Agent(
    OpenAIChatModel("reader", provider=OpenAIProvider(base_url=f"{URL}/v1")),
    name="reader",
    tools=[page],
    model_settings={"max_retries": 0},  # Its docs leave retries to Temporal.
    capabilities=[TemporalDurability()],
)
