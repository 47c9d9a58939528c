"""A user's agent: it asks the model, runs the tool for as long as that is called, and has the
last answer graded.

Agent Lightning's controller starts a process for each rollout. So that those start quickly, this
file is copied into the job's folder, and imports only the standard library.
"""

import json
import os
from typing import Any
from urllib.request import Request, urlopen

TOOLS = [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}]


def post(url: str, body: dict[str, Any]) -> Any:
    headers = {
        "authorization": f"Bearer {os.environ['AGL_KEY']}",
        "content-type": "application/json",
    }
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)


class Agent:
    def run(self) -> None:
        task = json.loads(os.environ["TASK"])
        messages, url = json.loads(task["messages"]), os.environ["AGL_OPENAI_BASE_URL"]
        question = {"messages": messages, **({"tools": TOOLS} if task["has_tool"] else {})}
        while True:
            answer = post(f"{url}/chat/completions", question)["choices"][0]["message"]["content"]
            if "<tool_call>" not in answer:
                break
            reply = post(f"{task['grader']}/tool", {"row": task["row"], "answer": answer})
            messages += {"role": "assistant", "content": answer}, {"role": "tool", "content": reply}
        score = post(task["grader"], {"row": task["row"], "truth": task["truth"], "answer": answer})
        post(os.environ["AGL_EVENT_URL"], {"event_type": "reward", "data": {"value": score}})
