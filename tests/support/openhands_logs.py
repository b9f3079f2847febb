"""OpenHands conversations of both generations. Each method returns the id of the last event that it added."""

import json

from logs import assistant, text

PROMPT = "You are a test agent."
TOOL = {"type": "function", "function": {"name": "terminal", "parameters": {"type": "object"}}}


class Sdk:
    def __init__(self):
        self.events = []
        self.add("SystemPromptEvent", system_prompt=text(PROMPT), tools=[TOOL])

    def add(self, kind, source="agent", **fields):
        number = len(self.events)
        when = f"2025-01-01T00:00:{number:02}"
        self.events.append({"kind": kind, "id": f"e{number}", "timestamp": when, "source": source, **fields})
        return f"e{number}"

    def say(self, role, words, **fields):
        source = "user" if role == "user" else "agent"
        return self.add("MessageEvent", source, llm_message={"role": role, "content": [text(words)]}, **fields)

    def act(self, command, response=None, **fields):
        call = {"name": "terminal", "arguments": json.dumps({"command": command})}
        named = {"tool_name": "terminal", "tool_call_id": command, "llm_response_id": response or command}
        return self.add("ActionEvent", tool_call=call, **named, **fields)

    def observe(self, command, **observation):
        return self.add("ObservationEvent", "environment", tool_call_id=command, observation=observation)

    def run(self, command, output):
        """Returns the ids of the action and its observation."""
        return [self.act(command), self.observe(command, kind="TerminalObservation", content=[text(output)])]

    def condense(self, forgotten, summary, **fields):
        return self.add("Condensation", forgotten_event_ids=forgotten, summary=summary, summary_offset=2, **fields)

    def save(self, folder, **state):
        (folder / "events").mkdir(parents=True)
        for number, event in enumerate(self.events):
            (folder / "events" / f"event-{number:05}-{event['id']}.json").write_text(json.dumps(event))
        base = {"id": folder.name, "agent": {"llm": {"model": "gpt-4.1"}}, "max_iterations": 9}
        (folder / "base_state.json").write_text(json.dumps(base | state))
        return folder


class Legacy:
    def __init__(self):
        self.events = []
        self.action("system", content=PROMPT, tools=[TOOL])
        self.action("message", "user", content="Go.")

    def add(self, source, **fields):
        number = len(self.events)
        self.events.append({"id": number, "timestamp": f"2025-01-01T00:00:{number:02}", "source": source, **fields})
        return number

    def action(self, kind, source="agent", more=(), **args):
        return self.add(source, action=kind, args=args, **dict(more))

    def observation(self, kind, content, more=(), **extras):
        return self.add("agent", observation=kind, content=content, extras=extras, **dict(more))

    def respond(self, outputs, kind="run", tokens=100):
        """One response that makes a call for each command. An output of None is never observed."""
        message = assistant(None, *((command, "execute_bash", {"command": command}) for command in outputs))
        body = {"id": next(iter(outputs)), "choices": [{"message": message}], "usage": {"prompt_tokens": tokens}}
        for command, output in outputs.items():
            about = {"tool_call_metadata": {"tool_call_id": command, "model_response": body}}
            self.action(kind, more=about, command=command)
            if output is not None:
                self.observation(kind, output, about)
        return len(self.events) - 1

    def result(self, **fields):
        return {"instance_id": "task-1", "instruction": "Go.", "test_result": {}, "history": self.events, **fields}


def metrics(**prompts):
    """Each is a response's id, and its prompt's size or that with its cache reads and writes."""
    keys = ("prompt_tokens", "cache_read_tokens", "cache_write_tokens")
    sizes = {name: size if isinstance(size, tuple) else (size, 0, 0) for name, size in prompts.items()}
    return {"token_usages": [{"response_id": name, **dict(zip(keys, sizes[name], strict=True))} for name in sizes]}
