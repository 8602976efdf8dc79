"""The loopback server that every system calls: a model, and the pages that its tool reads.

It checks each request against the conversation that the run must have by then.
"""

import json
import random
import string
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NotRequired, TypedDict

PAGE_BYTES = 5 * 1024
# Orchard puts marks around text from outside.
MARK_BYTES = 40


class Message(TypedDict):
    role: str
    content: NotRequired[str | None]


class Request(TypedDict):
    messages: list[Message]
    stream: NotRequired[bool]


def vocabulary() -> list[str]:
    draw = random.Random(0)
    return [
        "".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 9)))
        for _ in range(2000)
    ]


WORDS = vocabulary()


def page(name: str) -> str:
    """No two pages are alike, so a store that goes by content gains nothing."""
    words = random.Random(name).choices(WORDS, k=PAGE_BYTES // 3)
    return " ".join(words)[: PAGE_BYTES - 1] + "."


class Script:
    """One run, whose prompt is its name. Each step but the last asks for a page."""

    def __init__(self, name: str, steps: int, hold_at: int | None = None) -> None:
        self.name = name
        self.steps = steps
        self.pages = [page(f"{name}/{n}") for n in range(steps - 1)]
        self.answer = f"I read {steps - 1} pages of {name}."
        self.model_calls: Counter[int] = Counter()
        self.tool_calls: Counter[int] = Counter()
        self.first_asked: dict[int, float] = {}
        self.request_bytes = 0
        # The first call of this step gets no answer, so a kill finds it in flight.
        self.hold_at = hold_at
        self.holding = threading.Event()
        self.killed = threading.Event()

    def count_call(self, messages: list[Message], size: int) -> int:
        """Returns the call's step, from 0."""
        results = [m.get("content") or "" for m in messages if m["role"] == "tool"]
        step = len(results)
        for result, wanted in zip(results, self.pages[:step], strict=True):
            if wanted not in result or len(result) > PAGE_BYTES + MARK_BYTES:
                raise ValueError(f"{self.name}: step {step} has the page {result:.100}")
        roles = [m["role"] for m in messages if m["role"] != "system"]
        if roles != ["user"] + ["assistant", "tool"] * step:
            raise ValueError(f"{self.name}: wrong conversation at step {step}")
        self.model_calls[step] += 1
        self.first_asked.setdefault(step, time.monotonic())
        self.request_bytes += size
        return step

    def repeats(self) -> tuple[int, int]:
        """Returns the model calls and the tool calls that were made again."""
        made = len(self.model_calls), len(self.tool_calls)
        if made != (self.steps, len(self.pages)):
            raise ValueError(f"{self.name}: only {made} model and tool calls were made")
        return self.model_calls.total() - made[0], self.tool_calls.total() - made[1]

    def completion(self, step: int, stream: bool) -> str:
        message: dict[str, object] = {"role": "assistant", "content": self.answer}
        finish = "stop"
        if step < len(self.pages):
            arguments = json.dumps({"name": f"{self.name}/{step}"})
            function = {"name": "page", "arguments": arguments}
            call = {"index": 0, "id": f"call_{step}", "type": "function"}
            message = {
                "role": "assistant",
                "tool_calls": [call | {"function": function}],
            }
            finish = "tool_calls"
        tokens = 10 + step * PAGE_BYTES // 4
        choice = {
            "index": 0,
            "finish_reason": finish,
            "delta" if stream else "message": message,
        }
        return json.dumps(
            {
                "id": f"{self.name}-{step}",
                "object": "chat.completion.chunk" if stream else "chat.completion",
                "created": 1,
                "model": "reader",
                "choices": [choice],
                "usage": {
                    "prompt_tokens": tokens,
                    "completion_tokens": 10,
                    "total_tokens": tokens + 10,
                },
            }
        )


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts: dict[str, Script] = {}
        self.faults: list[str] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def expect(self, scripts: list[Script]) -> None:
        self.scripts = {script.name: script for script in scripts}


class Handler(BaseHTTPRequestHandler):
    server: ModelServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            pass  # Each system is killed with its connections open.
        except (LookupError, ValueError) as fault:
            self.server.faults.append(repr(fault))

    def do_GET(self) -> None:
        name, number = self.path.removeprefix("/pages/").split("/")
        script = self.server.scripts[name]
        script.tool_calls[int(number)] += 1
        self.reply("text/plain; charset=utf-8", script.pages[int(number)])

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        request: Request = json.loads(self.rfile.read(size))
        prompt = next(m for m in request["messages"] if m["role"] == "user")
        script = self.server.scripts[str(prompt.get("content"))]
        step = script.count_call(request["messages"], size)
        if step == script.hold_at and not script.holding.is_set():
            script.holding.set()
            script.killed.wait()
            self.close_connection = True
        elif request.get("stream"):
            chunk = script.completion(step, stream=True)
            self.reply("text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n")
        else:
            self.reply("application/json", script.completion(step, stream=False))

    def reply(self, content_type: str, text: str) -> None:
        body = text.encode()
        self.send_response_only(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
