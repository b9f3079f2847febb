def user(message, **fields):
    return {"source": "user", "message": message, **fields}


def system(message, **fields):
    return {"source": "system", "message": message, **fields}


def agent(message, tokens=None, **fields):
    metrics = {"metrics": {"prompt_tokens": tokens, "completion_tokens": 9}} if tokens else {}
    return {"source": "agent", "message": message, **metrics, **fields}


def observed(*results):
    return {"observation": {"results": list(results)}}


def calling(call, tool, arguments, content=None, **result):
    calls = {"tool_calls": [{"tool_call_id": call, "function_name": tool, "arguments": arguments}]}
    return calls | (observed({"source_call_id": call, "content": content, **result}) if content else {})


def trajectory(*steps, name="helper", model="gpt-4o", **fields):
    return {
        "schema_version": "ATIF-v1.7",
        "session_id": "run-1",
        "agent": {"name": name, "version": "1", "model_name": model},
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        **fields,
    }


STEPS = [
    user("What is in notes.md?"),
    agent("", 100, **calling("c1", "read_file", {"path": "notes.md"}, "buy milk")),
    agent("It says to buy milk.", 130),
]
LOG = [trajectory(*STEPS)]
SHORT = [trajectory(*STEPS[:2])]
