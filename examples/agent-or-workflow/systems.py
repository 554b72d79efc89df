"""One call against a two-step workflow. Each call through `model` adds to its trial's cost."""

import os

from rewyn_policy.evaluation import open_model

REMEDIES = {"broken": "replacement", "late": "delivery credit", "charged": "refund"}
RULES = "Remedies: " + "; ".join(f"if {fault}, a {remedy}" for fault, remedy in REMEDIES.items())


def stand_in(prompt: str) -> dict:
    """An offline model, scripted to overlook a second complaint unless it is given a list."""
    task, _, text = prompt.partition("\n")
    faults = [fault for fault in REMEDIES if fault in text]
    if task.startswith("List"):
        reply = ", ".join(faults)
    else:
        noticed = faults if "Complaints:" in text else faults[:1]
        reply = "We will send a " + " and a ".join(REMEDIES[fault] for fault in noticed) + "."
    usage = {"input_tokens": len(prompt.split()), "output_tokens": len(reply.split())}
    return {"output": reply, "usage": usage}


model = open_model(os.environ.get("MODEL") or stand_in)  # MODEL=anthropic:claude-opus-5


async def agent(message: str) -> str:
    return (await model.acomplete(f"Answer the customer. {RULES}\n{message}")).text


async def workflow(message: str) -> str:
    complaints = await model.acomplete(f"List each complaint in a word.\n{message}")
    prompt = f"Answer the customer. {RULES}\n{message}\nComplaints: {complaints.text}"
    return (await model.acomplete(prompt)).text
