"""Seeded sessions in which the agent speaks of a few files and values, before and after it meets them."""

import random

from logs import Session, tool_result, tool_use

FILES = ["app.py", "util.py", "notes.md", "data.weird"]
VALUES = ["ORD-48213", "RETRY_LIMIT", "4817", "4,817", "$1,250.00"]


def talkative_records(seed, size):
    """The main agent's records, and a subagent's. Their times are interleaved."""
    noise = random.Random(seed)
    main, scout = Session(), Session(agent="scout")
    unanswered = []

    def file():
        return noise.choice(FILES)

    def content():
        return f"1\tRETRY_LIMIT = {noise.choice([3, 5])}\n2\t# Order {noise.choice(VALUES)} is handled by {file()} here"

    def tokens(log):
        return 5000 + 300 * len(log.records) if noise.random() < 0.9 else 2000

    def sentence():
        choices = [
            f"`{file()}` defines `RETRY_LIMIT`.",
            f"I read all of `{file()}`, and it handles order {noise.choice(VALUES)}.",
            f"`{file()}` sets RETRY_LIMIT to 5.",
            f"The total is {noise.choice(VALUES)}.",
            "All tests pass.",
            "I committed the change.",
            "The timeout may be caused by the stale cache entry.",
        ]
        return noise.choice(choices)

    def say(log):
        log.assistant(sentence(), sentence(), tokens=tokens(log), output=noise.choice([1, 30]))

    def think(log):
        thought = {"type": "thinking", "thinking": f"It is {noise.choice(VALUES)}."}
        log.assistant(thought, sentence(), tokens=tokens(log))

    def read(log):
        log.use("Read", {"file_path": f"/repo/{file()}"}, content(), tokens=tokens(log))

    def write(log):
        log.use("Write", {"file_path": f"/repo/{file()}", "content": content()}, "Written.", tokens=tokens(log))

    def run(log):
        command = noise.choice(["pytest", "git commit -m x", f"cat {file()}", "grep -n RETRY_LIMIT *.py"])
        output = noise.choice(["3 passed", "1 failed", content()])
        log.use("Bash", {"command": command}, output, {"stdout": f"raw {content()}"}, tokens=tokens(log))

    def ask(log):
        unanswered.append(f"late-{len(main.records)}")
        main.assistant(tool_use(unanswered[-1], "Read", file_path=f"/repo/{file()}"), tokens=tokens(main))

    def answer(log):
        if unanswered:
            main.user([tool_result(unanswered.pop(0), content())])

    def report(log):
        main.use("Task", {"prompt": "Look."}, sentence(), {"agentId": "scout"}, tokens=tokens(main))

    def compact(log):
        main.compact(f"The timeout is caused by the stale cache entry. {sentence()}")

    moves = [say, say, say, think, read, write, run, ask, answer, report, compact, lambda log: log.user(sentence())]
    main.user("Review the project. Never delete a file.")
    scout.user("Look.")
    while len(main.records) + len(scout.records) < size:
        noise.choice(moves)(scout if seed % 2 and noise.random() < 0.3 else main)
    return main.records, scout.records if seed % 2 else []
