"""LangGraph's standard agent, with its SQLite checkpointer."""

import asyncio
import json
import os
import sys

import httpx
from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.config import get_config

URL = os.environ["MODEL_URL"]
pages = httpx.AsyncClient(base_url=URL, timeout=60)
durabilities_seen: set[str] = set()


async def page(name: str) -> str:
    """Read a page."""
    durabilities_seen.add(get_config()["configurable"]["__pregel_durability"])
    response = await pages.get(f"/pages/{name}")
    return str(response.raise_for_status().text)


async def settings(saver: AsyncSqliteSaver) -> str:
    [(synchronous,)] = await saver.conn.execute_fetchall("PRAGMA synchronous")
    return f"synchronous={synchronous}, durability={'+'.join(durabilities_seen)}"


async def main() -> None:
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        model = ChatOpenAI(model="reader", base_url=f"{URL}/v1")
        agent = create_agent(model, tools=[page], checkpointer=saver)

        async def run(name: str, resume: bool) -> str:
            config: RunnableConfig = {
                "configurable": {"thread_id": name},
                "recursion_limit": 1000,
            }
            start = (
                None if resume else {"messages": [{"role": "user", "content": name}]}
            )
            # By default a step may begin before the last is saved, which no other system here allows.
            state = await agent.ainvoke(start, config, durability="sync")
            return str(state["messages"][-1].content)

        while line := await asyncio.to_thread(sys.stdin.readline):
            job = json.loads(line)
            answers = await asyncio.gather(
                *(run(name, job["resume"]) for name in job["names"])
            )
            reply = {"answers": answers, "settings": await settings(saver)}
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
