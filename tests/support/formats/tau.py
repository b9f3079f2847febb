GREETING = {"role": "assistant", "content": "Hello, how can I help?", "cost": 0.0, "usage": None}


def said(role, content, tokens, **fields):
    return {"role": role, "content": content, "usage": {"prompt_tokens": tokens, "completion_tokens": 8}, **fields}


def tool_use(side, name, arguments, result, tokens):
    call = {"id": f"call-{tokens}", "name": name, "arguments": arguments, "requestor": side}
    answer = {"id": call["id"], "role": "tool", "content": result, "requestor": side, "error": False}
    return [said(side, None, tokens, tool_calls=[call]), answer]


def simulation(*messages, identity="sim-1", task="7", reward=1.0):
    ending = {"termination_reason": "user_stop", "reward_info": {"reward": reward}}
    return {"id": identity, "task_id": task, **ending, "messages": list(messages), "trial": 0}


def results(*simulations, tasks=(), implementation="llm_agent", tool_defs=None):
    environment = {"domain_name": "shop", "policy": "Be brief.", "tool_defs": tool_defs}
    info = {"agent_info": {"implementation": implementation, "llm": "gpt-4o"}, "environment_info": environment}
    return {"info": info, "tasks": list(tasks), "simulations": list(simulations)}


MESSAGES = [
    GREETING,
    said("user", "What is in notes.md?", 999),
    *tool_use("assistant", "read_file", {"path": "notes.md"}, "buy milk", 100),
    said("assistant", "It says to buy milk.", 130),
]
LOG = [results(simulation(*MESSAGES))]
SHORT = [results(simulation(*MESSAGES[:3]))]
