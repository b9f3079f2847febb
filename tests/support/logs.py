"""Builders of small logs in each format."""

import json
from itertools import count

from inview.ingest import load
from inview.models.facts import runs
from inview.models.results.analysis import Analysis


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def analysed(path, **settings):
    (trace,) = load(path)
    return Analysis(trace, **settings)


def texts(analysis, step):
    """The texts in a step's input, in order."""
    return [analysis.trace.blocks[n].text for n in runs.members(analysis.steps[step - 1].call.input)]


def number_of(analysis, text):
    return next(n for n, block in enumerate(analysis.trace.blocks) if text in block.text)


def label_of(analysis, text):
    label = analysis.labels[number_of(analysis, text)]
    return label.source, label.tier


def cuts_of(analysis):
    return [(cut.step, cut.kind, cut.basis) for cut in analysis.pruning]


def text(words):
    return {"type": "text", "text": words}


def tool_use(call, name="Bash", **arguments):
    return {"type": "tool_use", "id": call, "name": name, "input": arguments}


def tool_result(call, content, **more):
    return {"type": "tool_result", "tool_use_id": call, "content": content, **more}


class Session:
    """A Claude Code session. Each record hangs off the one before, unless it is given a parent."""

    clock = count()

    def __init__(self, session="session-1", agent=None):
        self.records, self.last = [], None
        self.shared = {"sessionId": session, "cwd": "/repo", "isSidechain": bool(agent)}
        self.shared |= {"agentId": agent} if agent else {}
        self.prefix = agent or session

    def add(self, kind, parent=..., **fields):
        uuid, tick = f"{self.prefix}-{len(self.records)}", next(self.clock)
        time = f"2026-01-05T{tick // 3600:02}:{tick // 60 % 60:02}:{tick % 60:02}Z"
        links = {"uuid": uuid, "parentUuid": self.last if parent is ... else parent}
        self.records.append({"type": kind, **links, "timestamp": time, **self.shared, **fields})
        self.last = uuid
        return uuid

    def user(self, content, parent=..., **fields):
        return self.add("user", parent, message={"role": "user", "content": content}, **fields)

    def assistant(self, *content, tokens=1000, identity=None, output=1, model="claude-sonnet-4-5", **fields):
        usage = {"input_tokens": 5, "cache_read_input_tokens": tokens - 15, "cache_creation_input_tokens": 10}
        blocks = [text(part) if isinstance(part, str) else part for part in content]
        identity = identity or f"msg-{self.prefix}-{len(self.records)}"
        message = {"id": identity, "model": model, "content": blocks, "usage": usage | {"output_tokens": output}}
        return self.add("assistant", message=message, **fields)

    def use(self, name, arguments, result, details=None, tokens=1000):
        call = f"toolu-{self.prefix}-{len(self.records)}"
        self.assistant(tool_use(call, name, **arguments), tokens=tokens)
        self.user([tool_result(call, result)], toolUseResult=details)
        return call

    def compact(self, summary, **metadata):
        details = {"trigger": "auto", **metadata}
        self.add("system", None, subtype="compact_boundary", logicalParentUuid=self.last, compactMetadata=details)
        return self.user(summary, isCompactSummary=True)


class Rollout:
    """A Codex thread."""

    def __init__(self, thread="01900000-0000-7000-8000-000000000001", model="gpt-5.4", **meta):
        self.records, self.total, self.time = [], 0, "2026-01-05T10:00:00Z"
        prompt = {"text": "You are a test agent."}
        self.add("session_meta", id=thread, timestamp=self.time, cwd="/repo", base_instructions=prompt, **meta)
        self.add("turn_context", model=model, cwd="/repo", truncation_policy={"mode": "tokens", "limit": 100})

    def add(self, kind, **payload):
        self.records.append({"timestamp": self.time, "type": kind, "payload": payload})

    def say(self, role, words):
        self.add("response_item", **item(role, words))

    def call(self, call, command):
        arguments = json.dumps({"cmd": command})
        self.add("response_item", type="function_call", name="exec_command", arguments=arguments, call_id=call)

    def output(self, call, output):
        self.add("response_item", type="function_call_output", call_id=call, output=output)

    def usage(self, tokens, moved=True):
        self.total += tokens * moved
        last = {"input_tokens": tokens, "cached_input_tokens": 0, "output_tokens": 9}
        info = {"last_token_usage": last, "total_token_usage": {"input_tokens": self.total}}
        self.add("event_msg", type="token_count", info=info | {"model_context_window": 9000})

    def turn(self, asked, answered, tokens=1000):
        self.say("user", asked)
        self.say("assistant", answered)
        self.usage(tokens)


def item(role, words):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": words}]}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, *calls):
    """Each call is an id, a tool and its arguments."""
    made = [
        {"id": call, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for call, name, arguments in calls
    ]
    return {"role": "assistant", "content": content, **({"tool_calls": made} if made else {})}


def result(call, content):
    return {"role": "tool", "tool_call_id": call, "content": content}


def chat_call(messages, reply, tokens=100, **settings):
    """One exchange with OpenAI's Chat Completions."""
    message = assistant(reply) if isinstance(reply, str) else reply
    usage = {"prompt_tokens": tokens, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 0}}
    response = {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}
    return {"request": {"model": "gpt-4.1", "messages": list(messages), **settings}, "response": response}


def chat_log(messages, **settings):
    """The request log of a conversation that resends its whole history."""
    return [
        chat_call(messages[:place], message, 100 + 50 * place, **settings)
        for place, message in enumerate(messages)
        if message["role"] == "assistant"
    ]


def conversation(*uses, reply="Done.", ask="Have a look."):
    """A request, a tool call for each (tool, arguments, result), and a reply."""
    messages = [{"role": "system", "content": "Be exact."}, user(ask)]
    for place, (tool, arguments, output) in enumerate(uses):
        messages += [assistant(None, (f"call-{place:08}", tool, arguments)), result(f"call-{place:08}", output)]
    return [*messages, assistant(reply)]


def shell(command, output):
    return "bash", {"command": command}, output


def lines(first, last, form="line {0}"):
    return "\n".join(form.format(number) for number in range(first, last + 1))


def native(*records, **header):
    return [{"type": "trace", "inview": 1, **header}, *records]


def block(identity, kind, words="", **facts):
    return {"type": "block", "id": identity, "kind": kind, "text": words, **facts}


def invocation(identity, given, output=(), **facts):
    return {"type": "invocation", "id": identity, "input": list(given), "output": list(output), **facts}
