from logs import text

START = 1767607200000


def export(*messages, **info):
    """The nth message has the id `mn` and is made n seconds after START."""
    timed = [
        {"info": {"id": f"m{n}", "time": {"created": START + 1000 * n}, **one["info"]}, "parts": one["parts"]}
        for n, one in enumerate(messages, 1)
    ]
    return {"info": {"id": "ses_1", "directory": "/repo", "title": "Notes", **info}, "messages": timed}


def user(*parts):
    return {"info": {"role": "user"}, "parts": [text(part) if isinstance(part, str) else part for part in parts]}


def step(*parts, tokens=1000, **counts):
    used = {"input": tokens - 30, "output": 5, "reasoning": 0, "cache": {"read": 20, "write": 10}, **counts}
    return [{"type": "step-start"}, *user(*parts)["parts"], {"type": "step-finish", "reason": "stop", "tokens": used}]


def assistant(*steps, **info):
    usual = {"role": "assistant", "modelID": "gpt-5.4", "path": {"cwd": "/repo"}}
    return {"info": usual | info, "parts": [part for one in steps for part in one]}


def tool(path, output, name="read", **state):
    done = {"status": "completed", "input": {"filePath": path}, "output": output}
    return {"type": "tool", "tool": name, "callID": "call-1", "state": done | state}


MESSAGES = [
    user("What is in notes.md?"),
    assistant(step(tool("/repo/notes.md", "buy milk"))),
    assistant(step("It says to buy milk.", tokens=1100)),
]
LOG = [export(*MESSAGES)]
SHORT = [export(*MESSAGES[:2])]
