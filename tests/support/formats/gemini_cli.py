def header(session="s-1", **more):
    return {"sessionId": session, "projectHash": "p", "startTime": "2026-01-05T10:00:00Z", **more}


def said(identity, *parts, kind="user"):
    """A user's message, or a turn that the harness copied from the live history."""
    return {"id": identity, "type": kind, "content": [{"text": one} if isinstance(one, str) else one for one in parts]}


def reply(identity, words, *calls, tokens=1000, **more):
    used = {"input": tokens, "output": 5, "cached": 20, "thoughts": 0}
    message = {"id": identity, "type": "gemini", "content": words, "tokens": used, "model": "gemini-2.5-pro"}
    return message | ({"toolCalls": list(calls)} if calls else {}) | more


def answer(call, output):
    return {"functionResponse": {"id": call, "name": "read_file", "response": {"output": output}}}


def read(call, path, output):
    return {"id": call, "name": "read_file", "args": {"file_path": path}, "result": [answer(call, output)]}


LOG = [
    header(),
    said("u1", "What is in notes.md?"),
    reply("g1", ""),
    reply("g1", "", read("c1", "notes.md", "buy milk")),
    said("u2", answer("c1", "buy milk")),
    reply("g2", "It says to buy milk.", tokens=1100),
]
SHORT = LOG[:3]
