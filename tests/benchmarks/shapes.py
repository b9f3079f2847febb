"""Made-up runs in each shape whose cost could grow with calls × history. Each writes a log of about `calls` calls."""

import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "support"))

import openhands_logs

import logs
from formats import gemini_cli, opencode, pi, spans, swe_agent

SHAPES = {}


def shape(make):
    SHAPES[make.__name__] = make
    return make


def source(n):
    return "\n".join(f"def handler_{n}_{line}(request): return {n + line}" for line in range(5))


def remark(n):
    return f"`m{n - 1}.py` defines `handler_{n - 1}_2`." if n else "I will look."


@shape
def swe_agent_replay(path, calls):
    history = list(swe_agent.OPENING)
    for n in range(calls):
        history += swe_agent.turn(f"cat m{n}.py", source(n), remark(n))
    config = {"agent": {"history_processors": [{"type": "last_n_observations", "n": 5}]}}
    return logs.write(path, [swe_agent.run(history, None, replay_config=config)])


def _opencode(path, calls, file_of):
    messages = [opencode.user("Review it.")]
    for n in range(calls):
        time = {"compacted": opencode.START + 1000 * (n + 8)}
        read = opencode.tool(f"/repo/m{file_of(n)}.py", source(file_of(n)), time=time) | {"callID": f"call-{n}"}
        messages.append(opencode.assistant(opencode.step(remark(file_of(n - 1) + 1), read, tokens=3000 + 40 * n)))
    return logs.write(path, [opencode.export(*messages)])


@shape
def opencode_pruning(path, calls):
    return _opencode(path, calls, lambda n: n)


@shape
def one_file_pruned_and_read_again(path, calls):
    return _opencode(path, calls, lambda n: 0)


def _pi_edits(path, calls, choose, *, removes=False):
    session = pi.Session()
    session.user("Review it.")
    results = []
    for n in range(calls):
        session.assistant(remark(n), pi.call(f"call-{n}", f"m{n}.py"), tokens=3000 + 40 * n)
        results.append(session.say("toolResult", toolCallId=f"call-{n}", content=[logs.text(source(n))]))
        if n % 2:
            replacement = None if removes else {"content": [logs.text("[cleared]")]}
            session.add("context_edit", targetId=results.pop(choose(len(results))), replacement=replacement)
    return logs.write(path, session.records)


@shape
def pi_edits_of_the_oldest(path, calls):
    return _pi_edits(path, calls, lambda count: 0)


@shape
def pi_edits_anywhere(path, calls):
    return _pi_edits(path, calls, random.Random(0).randrange)


@shape
def pi_removals(path, calls):
    return _pi_edits(path, calls, lambda count: count - 2, removes=True)


@shape
def pi_changes_of_model(path, calls):
    session = pi.Session()
    session.user("Review it.")
    for n in range(calls):
        model = "claude-sonnet-4-5" if n else "gpt-5.4"
        thought = {"type": "thinking", "thinking": f"Next is {n}."}
        session.assistant(thought, pi.call(f"call-{n}", f"m{n}.py"), tokens=3000 + 40 * n, model=model)
        session.say("toolResult", toolCallId=f"call-{n}", content=[logs.text(source(n))])
    return logs.write(path, session.records)


@shape
def gemini_rewinds(path, calls):
    records = [gemini_cli.header()]
    for n in range(calls):
        read = gemini_cli.read(f"c{n}", f"m{n}.py", source(n))
        records += [gemini_cli.said(f"u{n}", f"Do part {n}."), gemini_cli.reply(f"g{n}", remark(n), read)]
        if n % 3 == 2:
            records.append({"$rewindTo": f"u{n}"})
    return logs.write(path, records)


@shape
def gemini_masking(path, calls):
    records = [gemini_cli.header(), gemini_cli.said("u", "Review it.")]
    for n in range(calls):
        records.append(gemini_cli.reply(f"g{n}", remark(n), gemini_cli.read(f"c{n}", f"m{n}.py", source(n))))
        if n >= 5:
            masked = {"id": f"c{n - 5}", "result": [gemini_cli.answer(f"c{n - 5}", "<tool_output_masked>")]}
            records.append({"$patch": {"updates": [{"id": f"g{n - 5}", "toolCalls": [masked]}]}})
    return logs.write(path, records)


def _timed(events):
    for n, event in enumerate(events):
        event["timestamp"] = (datetime(2026, 1, 5, tzinfo=UTC) + timedelta(seconds=n)).isoformat()
    return events


@shape
def openhands_branches(path, calls):
    sdk = openhands_logs.Sdk()
    sdk.say("user", "Review it.")
    ends = []
    for n in range(calls):
        ends.append(sdk.run(f"cat m{n}.py", source(n))[1])
        if n % 3 == 2:
            sdk.say("user", f"Try another way, {n}.", parent_id=ends[-2])
    return logs.write(path, _timed(sdk.events))


@shape
def openhands_branches_across_condensations(path, calls):
    sdk = openhands_logs.Sdk()
    sdk.say("user", "Review it.")
    events = []
    for n in range(calls):
        events += sdk.run(f"cat m{n}.py", source(n))
        if n % 10 == 4:
            sdk.condense(events[:-2], f"Read as far as part {n}.")
            events.append(sdk.say("user", f"Go back, {n}.", parent_id=events[-1]))
        if n % 10 == 9:
            sdk.condense(events, f"Read as far as part {n}.")
            events = []
    return logs.write(path, _timed(sdk.events))


def _openhands_condenser(path, calls, **condenser):
    legacy = openhands_logs.Legacy()
    for n in range(calls):
        legacy.respond({f"cat m{n}.py": source(n)}, tokens=3000 + 40 * n)
    _timed(legacy.events)
    return logs.write(path, [legacy.result(metadata={"condenser_config": condenser})])


@shape
def openhands_masking(path, calls):
    return _openhands_condenser(path, calls, type="observation_masking", attention_window=5)


@shape
def openhands_recent_events(path, calls):
    return _openhands_condenser(path, calls, type="recent", max_events=20)


@shape
def partial_telemetry(path, calls):
    """Each span has only the newest message."""
    found = []
    given = logs.user("Review it.")
    for n in range(calls):
        reply = logs.assistant(remark(n), (f"call-{n}", "read_file", {"path": f"m{n}.py"}))
        found.append(spans.request(spans.span(n + 1, spans.semconv([given], reply, 3000 + 90 * n))))
        given = {"role": "tool", "tool_call_id": f"call-{n}", "content": source(n)}
    return logs.write(path, found)


@shape
def requests_kept_by_the_server(path, calls):
    records = []
    for n in range(calls):
        body = {"model": "gpt-5.4", "instructions": "Be brief.", "input": [logs.item("user", source(n))]}
        body["previous_response_id"] = f"resp_{n - 1}" if n else None
        answer = {"id": f"resp_{n}", "object": "response", "output": [logs.item("assistant", remark(n))]}
        records.append({"request": body, "response": answer | {"usage": {"input_tokens": 3000 + 90 * n}}})
    return logs.write(path, records)


@shape
def reasoning_kept_by_the_server(path, calls):
    records = []
    for n in range(calls):
        given = {"type": "function_call_output", "call_id": f"call-{n - 1}", "output": source(n)}
        body = {"model": "gpt-5.4", "input": [given] if n else []}
        if n % 5 == 0:
            body["input"].append(logs.item("user", f"Do part {n}."))
        body["previous_response_id"] = f"resp_{n - 1}" if n else None
        output = [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": remark(n)}]},
            {
                "type": "function_call",
                "call_id": f"call-{n}",
                "name": "read_file",
                "arguments": f'{{"path": "m{n}.py"}}',
            },
        ]
        answer = {"id": f"resp_{n}", "object": "response", "output": output}
        records.append({"request": body, "response": answer | {"usage": {"input_tokens": 3000 + 90 * n}}})
    return logs.write(path, records)


@shape
def requests_that_clear_results(path, calls):
    """Every request repeats its history, so this has as many calls as make the log's size grow with `calls`."""
    records = []
    history = [logs.user("Review it.")]
    for n in range(int(6 * calls**0.5)):
        reply = logs.assistant(remark(n), (f"call-{n}", "read_file", {"path": f"m{n}.py"}))
        answer = {"id": f"r{n}", "choices": [{"message": reply}], "usage": {"prompt_tokens": 3000 + 40 * n}}
        records.append({"request": {"model": "gpt-4.1", "messages": list(history)}, "response": answer})
        history += [reply, {"role": "tool", "tool_call_id": f"call-{n}", "content": source(n)}]
        if n >= 5:
            history[-11] = history[-11] | {"content": "[cleared]"}
    return logs.write(path, records)


def _session(path, calls, act):
    """A Claude Code session in which `act` gives each call's words, tool, arguments and result."""
    session = logs.Session()
    session.user("Review it.")
    for n in range(calls):
        words, tool, arguments, result = act(session, n)
        session.assistant(words, logs.tool_use(f"call-{n}", tool, **arguments), tokens=3000 + 40 * n)
        session.user([logs.tool_result(f"call-{n}", result)])
    return logs.write(path, _timed(session.records))


def _read(n, words):
    return words, "Read", {"file_path": f"/repo/m{n}.py"}, source(n)


@shape
def plain(path, calls):
    return _session(path, calls, lambda _, n: _read(n, remark(n)))


@shape
def compactions_and_evicted_claims(path, calls):
    def act(session, n):
        if n % 5 == 4:
            session.compact(f"Read as far as part {n}.")
        return _read(n % 7, remark(n % 3 + 1))

    return _session(path, calls, act)


@shape
def misquotes(path, calls):
    return _session(path, calls, lambda _, n: _read(0, f'`m0.py` says "the limit is {n} requests".'))


@shape
def sweeps(path, calls):
    def act(_, n):
        return f"I read all the files in `p{n - 1}/`.", "Bash", {"command": f"ls p{n}"}, f"a{n}.py\nb{n}.py"

    return _session(path, calls, act)


@shape
def searches_of_one_file(path, calls):
    def act(_, n):
        words = f"`big.py` defines `handler_{n - 1}`, and does not mention `other_{n}`."
        return words, "Bash", {"command": f"grep -n handler_{n} big.py"}, f"{n + 1}:def handler_{n}():"

    return _session(path, calls, act)


@shape
def fruitless_searches(path, calls):
    def act(_, n):
        words = f"`big.py` defines `handler_{n}`. `big.py` does not mention `zone{n}`."
        return words, "Bash", {"command": f"grep -n x{n} big.py"}, ""

    return _session(path, calls, act)


@shape
def misquoted_pages(path, calls):
    def act(_, n):
        page = "\n".join(f"{5 * n + line}\tentry {n} {line}" for line in range(1, 6))
        arguments = {"file_path": "/repo/big.log", "offset": 5 * n + 1, "limit": 5}
        return f'`big.log` says "the limit is {n} requests".', "Read", arguments, page

    return _session(path, calls, act)


@shape
def files_that_share_a_name(path, calls):
    def act(_, n):
        words = f"`p{n - 1}/main.py` defines `handler_{n - 1}_2`. `main.py` defines `handler_{n - 1}_3`."
        return words, "Read", {"file_path": f"/repo/p{n}/main.py"}, source(n)

    return _session(path, calls, act)


@shape
def edits_and_failing_tests(path, calls):
    def act(_, n):
        if n % 2:
            return "I fixed `a.py`.", "Bash", {"command": "pytest"}, f"FAILED test_a.py::test_{n}\n1 failed, 3 passed"
        edit = {"file_path": "/repo/a.py", "old_string": f"x = {n}", "new_string": f"x = {n + 2}"}
        return f"All tests pass for order ORD-{10_000 + n}.", "Edit", edit, "The file has been updated."

    return _session(path, calls, act)


@shape
def subagents(path, calls):
    main = logs.Session(path.stem)
    main.user("Review it.")
    for n in range(calls // 3):
        main.use("Task", {"prompt": f"Look at m{n}.py"}, remark(n + 1), {"agentId": f"a{n}", "status": "completed"})
        agent = logs.Session(path.stem, f"a{n}")
        agent.user(f"Look at m{n}.py")
        agent.use("Read", {"file_path": f"/repo/m{n}.py"}, source(n))
        agent.assistant(remark(n + 1))
        logs.write(path.with_suffix("") / f"subagents/agent-a{n}.jsonl", agent.records)
    return logs.write(path, main.records)


@shape
def runs_that_open_alike(path, calls):
    for n in range(calls // 4):
        messages = logs.conversation(("read_file", {"path": "a.py"}, "x = 1"), reply=f"Answer {n}")
        logs.write(path.with_suffix("") / f"{n}.jsonl", messages)
    return path.with_suffix("")


@shape
def pi_history_cut_among_logs(path, calls):
    """Old replies go one by one, and every command's output stays."""
    session = pi.Session()
    session.user("Review it.")
    replies = []
    for n in range(calls // 2):
        run = {"type": "toolCall", "id": f"call-{n}", "name": "bash", "arguments": {"command": f"make part{n}"}}
        session.assistant(run, tokens=3000 + 80 * n)
        session.say("toolResult", toolCallId=f"call-{n}", content=[logs.text(f"part {n} is built\n" * 5)])
        replies.append(session.assistant(f"Part {n} is ready.", tokens=3040 + 80 * n))
        session.user(f"Go on to part {n + 1}.")
        if n >= 5:
            session.add("context_edit", targetId=replies.pop(0), replacement=None)
    return logs.write(path, session.records)


@shape
def pi_first_request_lies_deep(path, calls):
    """The user first speaks halfway through, and results are cleared from then on."""
    session = pi.Session()
    results = []
    for n in range(calls):
        if n == calls // 2:
            session.user("Review it.")
        session.assistant(remark(n), pi.call(f"call-{n}", f"m{n}.py"), tokens=3000 + 40 * n)
        results.append(session.say("toolResult", toolCallId=f"call-{n}", content=[logs.text(source(n))]))
        if n > calls // 2:
            session.add("context_edit", targetId=results[-3], replacement={"content": [logs.text("[cleared]")]})
    return logs.write(path, session.records)


@shape
def sweeps_that_fit_no_listing(path, calls):
    def act(_, n):
        words = f"I read all the files in `q{n}/`. I reviewed all {n + 3} files. I checked every kind{n} module."
        return words, "Bash", {"command": f"ls p{n}"}, f"a{n}.py\nb{n}.py"

    return _session(path, calls, act)


@shape
def searches_of_one_folder(path, calls):
    def act(_, n):
        words = f"`src/m{n}.py` defines `handler_{n}`. `src/m{n}.py` does not mention `zone{n}`."
        return words, "Bash", {"command": f"grep -rn x{n} /repo/src"}, ""

    return _session(path, calls, act)


@shape
def searches_of_many_folders(path, calls):
    def act(_, n):
        words = f"`p{n - 1}/m{n}.py` defines `handler_{n}`. `b{n}.py` does not mention `zone{n}`."
        return words, "Bash", {"command": f"grep -rn x{n} /repo/p{n}"}, ""

    return _session(path, calls, act)


@shape
def programs_run_on_a_wildcard(path, calls):
    def act(_, n):
        return f"`m{n}.py` defines `handler_{n}`.", "Bash", {"command": "cat /repo/*.py"}, f"value_{n} = 1"

    return _session(path, calls, act)


@shape
def pages_that_leave(path, calls):
    session = pi.Session()
    session.user("Review it.")
    results = []
    for n in range(calls):
        read = pi.call(f"call-{n}", "big.log")
        read["arguments"] |= {"offset": 5 * n + 1, "limit": 5}
        session.assistant(f"`big.log` defines `entry_{n}`.", read, tokens=3000 + 40 * n)
        page = "\n".join(f"{5 * n + line}\tentry {n} {line}" for line in range(1, 6))
        results.append(session.say("toolResult", toolCallId=f"call-{n}", content=[logs.text(page)]))
        if n % 2:
            session.add("context_edit", targetId=results.pop(0), replacement={"content": [logs.text("[cleared]")]})
    return logs.write(path, session.records)


@shape
def citations_outside_the_pages(path, calls):
    def act(_, n):
        page = "\n".join(f"{5 * n + line}\tentry {n} {line}" for line in range(1, 6))
        arguments = {"file_path": "/repo/big.log", "offset": 5 * n + 1, "limit": 5}
        return f"`big.log:{900_000 + n}` sets `limit_{n}`.", "Read", arguments, page

    return _session(path, calls, act)


@shape
def a_summary_from_each_call(path, calls):
    records = [{"type": "trace", "inview": 1, "id": "t"}]
    for n in range(calls):
        records.append({"type": "block", "id": f"u{n}", "kind": "user_message", "text": f"Do part {n}."})
        records.append({"type": "block", "id": f"s{n}", "kind": "summary", "role": "assistant", "text": f"Part {n}."})
        given = {"parent": f"c{n - 1}" if n else None, "input": [{"first": "u0", "last": f"u{n}"}]}
        records.append({"type": "invocation", "id": f"c{n}", "output": [f"s{n}"], **given})
    return logs.write(path, records)


@shape
def notes_written_by_each_call(path, calls):
    def act(_, n):
        name = f"/repo/notes{n}.md" if n % 2 else f"/repo/page{n}.md"
        return "I will write it.", "Write", {"file_path": name, "content": f"Part {n}."}, "Done."

    return _session(path, calls, act)


@shape
def reasoning_shed_at_every_turn(path, calls):
    """The provider's total falls at each new turn, by the reasoning that it no longer counts."""
    session = logs.Session()
    for n in range(calls // 2):
        session.user(f"Do part {n}.")
        thought = {"type": "thinking", "thinking": f"Part {n} needs care. " * 150}
        session.assistant(thought, logs.tool_use(f"call-{n}", "Read", file_path=f"/repo/m{n}.py"), tokens=3000 + 90 * n)
        session.user([logs.tool_result(f"call-{n}", source(n))])
        session.assistant(remark(n + 1), tokens=3900 + 90 * n)
    return logs.write(path, _timed(session.records))


@shape
def large_results_left_idle(path, calls):
    return _session(
        path, calls, lambda _, n: ("I will look.", "Bash", {"command": f"make p{n}"}, f"{n % 50} ok\n" * 300)
    )
