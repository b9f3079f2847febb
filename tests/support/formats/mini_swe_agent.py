OPENING = [{"role": "system", "content": "You have a shell."}, {"role": "user", "content": "What is in notes.md?"}]


def response(message, tokens):
    usage = {"prompt_tokens": tokens, "completion_tokens": 12, "prompt_tokens_details": {"cached_tokens": 64}}
    return {"id": f"r{tokens}", "model": "gpt-4o", "choices": [{"message": message}], "usage": usage}


def reply(content, tokens, extra=(), **fields):
    message = {"role": "assistant", "content": content, **fields}
    return {**message, "extra": {"response": response(message, tokens), **dict(extra)}}


def output(text, **fields):
    return {"role": "user", "content": f"<returncode>0</returncode>\n<output>\n{text}\n</output>", **fields}


def run(*messages, **info):
    config = {"model": {"model_name": "openai/gpt-4o"}, "environment": {"cwd": "/repo"}}
    return {
        "info": {"mini_version": "1.15.0", "exit_status": "Submitted", "config": config, **info},
        "messages": [*OPENING, *messages],
        "trajectory_format": "mini-swe-agent-1",
        "instance_id": "notes-1",
    }


MESSAGES = [reply("Looking.\n```bash\ncat notes.md\n```", 100), output("buy milk"), reply("It says to buy milk.", 130)]
LOG = [run(*MESSAGES)]
SHORT = [run(*MESSAGES[:1])]
