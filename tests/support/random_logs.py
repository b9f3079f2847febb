"""Seeded logs in which records come late, twice, damaged or out of order."""

import hashlib
import json
import random

from logs import Rollout, Session, item, text, tool_result, tool_use


def claude_code_records(seed, size, agent=None):
    noise, log = random.Random(seed), Session(agent=agent)
    calls, responses, requests = ["c0"], ["m0"], ["r0"]

    def recent(values):
        return values[-1] if noise.random() < 0.6 else noise.choice(values)

    def uuid():
        """Of a record of this log, earlier or yet to come."""
        return f"{log.prefix}-{max(0, len(log.records) + noise.randint(-8, 4))}"

    def parent():
        return uuid() if noise.random() < 0.15 else ...

    def respond(identity):
        calls.append(f"c{len(calls)}")
        use = tool_use(calls[-1], noise.choice(["Bash", "Task"]), prompt="Look.", description="Scout")
        marks = {"requestId": identity, "requestRef": recent(requests)}
        log.assistant(noise.choice([use, use, "Yes."]), identity=identity, output=len(calls), parent=parent(), **marks)

    def new_response():
        responses.append(f"m{len(responses)}")
        respond(responses[-1])

    def answer():
        details = noise.choice([None, {"stdout": f"raw {len(log.records)}"}, {"agentId": "scout"}])
        log.user([tool_result(recent(calls), f"result {len(log.records)}")], parent(), toolUseResult=details)

    def compact():
        listed = {"preservedMessages": {"uuids": [uuid(), uuid()], "anchorUuid": uuid()}}
        segment = {"preservedSegment": {"headUuid": uuid(), "tailUuid": uuid(), "anchorUuid": uuid()}}
        log.last = uuid()
        log.compact("In short.", **noise.choice([{}, listed, segment, {"preservedSegment": 1}]))

    def request():
        message = {"role": "user", "content": noise.choice(["Go.", "More.", "Unlogged."])}
        digest = hashlib.sha256(json.dumps(message, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        requests.append(f"r{len(requests)}")
        choices = [
            {"type": "api-request", "id": recent(requests), "shapeHash": "s", "tail": [digest]},
            {"type": "api-request-blob", "hash": digest, "message": message},
            {"type": "api-request-shape", "shapeHash": "s", "shape": {"system": [text(f"Rule {len(calls)}.")]}},
        ]
        log.records.append(noise.choice(choices))

    def replace():
        preview = {"toolUseId": recent(calls), "replacement": f"preview {len(log.records)}"}
        log.records.append({"type": "content-replacement", "replacements": [preview]})

    def clear():
        log.add("system", subtype="microcompact_boundary", microcompactMetadata={"compactedToolIds": [recent(calls)]})

    oddities = [
        compact,
        request,
        replace,
        clear,
        lambda: log.add("attachment", parent(), attachment={"type": "date_change"}),
        lambda: log.add("user", message=7),
        lambda: log.records.append(7),
        lambda: log.records.append({"type": "novel", "text": "Hello."}),
        lambda: log.records.append({"type": "custom-title", "customTitle": f"Title {len(calls)}"}),
        lambda: log.assistant("Summary.", isSidechain=True, agentId=noise.choice(["acompact-1", "scout"])),
    ]
    usual = [new_response, new_response, answer, answer, lambda: respond(recent(responses))]
    usual.append(lambda: log.user(noise.choice(["Go.", "More."]), parent()))
    # With every oddity in one log, each would hide what the others do.
    moves = usual + noise.sample(oddities, 2) * 2
    log.user("Look." if agent else "Go.")
    while len(log.records) < size:
        noise.choice(moves)()
    return log.records


def codex_records(seed, size):
    noise, log = random.Random(seed), Rollout()

    def call_id():
        return f"c{max(0, len(log.records) - noise.randint(0, 3))}"

    moves = [
        lambda: log.say("user", f"<skill>{len(log.records) % 2}</skill>"),
        lambda: log.say("assistant", f"Reply {len(log.records)}."),
        lambda: log.call(call_id(), "date"),
        lambda: log.output(call_id(), "long " * noise.choice([1, 200])),
        lambda: log.usage(1000),
        lambda: log.usage(1000, moved=noise.random() < 0.5),
        lambda: log.add("response_item", type="reasoning", summary=[]),
        lambda: log.add("token_usage_record", response_id=call_id(), usage={"input_tokens": 1000}),
        lambda: log.add("event_msg", type="user_message", message="<skill>1</skill>"),
        lambda: log.add("event_msg", type="exec_command_end", call_id=call_id(), aggregated_output="raw"),
        lambda: log.add("event_msg", type=noise.choice(["error", "stream_error", "task_started"])),
        lambda: log.add("event_msg", type="thread_rolled_back", num_turns=1),
        lambda: log.add("compacted", message="", replacement_history=[item("user", "Go."), {"type": "compaction"}]),
        lambda: log.add("turn_context", model=noise.choice(["gpt-5.4", "gpt-5.6"])),
        lambda: log.records.append(noise.choice([7, log.records[-1], {"type": "event_msg"}])),
    ]
    while len(log.records) < size:
        noise.choice(moves)()
    return log.records
