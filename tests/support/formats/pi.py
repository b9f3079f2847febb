from logs import text


class Session:
    """Each entry hangs off the one before, unless it is given a parent."""

    def __init__(self):
        self.records = [
            {"type": "session", "version": 3, "id": "s-1", "timestamp": "2026-01-05T10:00Z", "cwd": "/repo"}
        ]
        self.last = None

    def add(self, kind, parent=..., **fields):
        links = {"id": f"e{len(self.records)}", "parentId": self.last if parent is ... else parent}
        self.records.append({"type": kind, **links, **fields})
        self.last = links["id"]
        return self.last

    def say(self, role, parent=..., **fields):
        return self.add("message", parent, message={"role": role, **fields})

    def user(self, words, parent=...):
        return self.say("user", parent, content=[text(words)])

    def assistant(self, *content, tokens=1000, **fields):
        usage = {"input": tokens and tokens - 30, "cacheRead": tokens and 20, "cacheWrite": tokens and 10, "output": 0}
        blocks = [text(one) if isinstance(one, str) else one for one in content]
        usual = {"api": "anthropic-messages", "model": "claude-sonnet-4-5", "stopReason": "stop", "usage": usage}
        return self.say("assistant", content=blocks, **usual | fields)

    def read(self, path, result):
        self.assistant(call(identity := f"call-{len(self.records)}", path))
        return self.say("toolResult", toolCallId=identity, toolName="read", content=[text(result)], isError=False)


def call(identity, path):
    return {"type": "toolCall", "id": identity, "name": "read", "arguments": {"path": path}}


session = Session()
session.user("What is in notes.md?")
session.read("notes.md", "buy milk")
session.assistant("It says to buy milk.", tokens=1100)
LOG = session.records
SHORT = LOG[:3]
