"""Pieces of an Inspect AI log."""


def said(words):
    return {"role": "assistant", "content": words}


def calling(call, tool, **arguments):
    return {**said(""), "tool_calls": [{"id": call, "function": tool, "arguments": arguments}]}


def model(messages, reply, usage=None, **more):
    choice = {"message": said(reply) if isinstance(reply, str) else reply, "stop_reason": "stop"}
    output = {"choices": [choice], "usage": usage}
    return {"event": "model", "model": "openai/gpt-4.1", "input": messages, "tools": [], "output": output, **more}


def span(identity, kind, name, parent=None):
    return {"event": "span_begin", "id": identity, "type": kind, "name": name, "parent_id": parent}


def sample(events, identity=1, epoch=1, **more):
    return {"id": identity, "epoch": epoch, "input": "Go.", "target": "", "events": events, **more}


def evaluation(*samples):
    about = {"task": "chores", "task_id": "t1", "created": "2025-01-01T00:00:00", "model": "openai/gpt-4.1"}
    return {"version": 2, "eval": about, **({"samples": list(samples)} if samples else {})}
