OPENING = [
    {"role": "system", "content": "You fix bugs.", "agent": "main", "message_type": "system_prompt"},
    {"role": "user", "content": "What is in notes.md?", "agent": "main", "message_type": "observation"},
]


def turn(action, output, thought="Next."):
    """A command written as text, and its result."""
    said = f"{thought}\n```\n{action}\n```"
    return [
        {"role": "assistant", "content": said, "action": action, "agent": "main", "message_type": "action"},
        {"role": "user", "content": output, "agent": "main", "message_type": "observation"},
    ]


def step(reply, **snapshot):
    state = {"working_dir": "/repo"}
    said = {"action": reply.get("action", ""), "observation": "", "response": reply["content"]}
    return {**said, "execution_time": 0.25, "state": state, **snapshot}


def run(history, snapshots="query", **fields):
    """`snapshots` is query for version 1.1, messages for 1.0, and None for a file that stores no inputs."""
    steps = [
        step(message, **({snapshots: history[: n + 2 * (snapshots == "messages")]} if snapshots else {}))
        for n, message in enumerate(history)
        if message["role"] == "assistant" and not message.get("is_demo")
    ]
    return {"trajectory": steps, "history": history, "info": {"exit_status": "submitted"}, **fields}


HISTORY = [*OPENING, *turn("cat notes.md", "buy milk"), *turn("submit", "", "It says to buy milk.")]
LOG = [run(HISTORY)]
SHORT = [run(HISTORY[:4])]
