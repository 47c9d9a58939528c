"""A user's agent: it asks the model once, and has the answer graded.

Agent Lightning's controller starts a process for each rollout. So that those start quickly, this
file is copied into the job's folder, and imports only the standard library.
"""

import json
import os
from typing import Any
from urllib.request import Request, urlopen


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
        question = {"messages": json.loads(task["messages"])}
        reply = post(os.environ["AGL_OPENAI_BASE_URL"] + "/chat/completions", question)
        answer = reply["choices"][0]["message"]["content"]
        score = post(task["grader"], {"row": task["row"], "truth": task["truth"], "answer": answer})
        post(os.environ["AGL_EVENT_URL"], {"event_type": "reward", "data": {"value": score}})
