from formats.spans import NOTES, turns


def run(number, inputs, outputs, kind="llm", **more):
    times = {"start_time": f"2026-01-05T10:{number:02}:00", "end_time": f"2026-01-05T10:{number:02}:30"}
    return {
        "id": f"r{number}",
        "trace_id": "t1",
        "run_type": kind,
        **times,
        "inputs": inputs,
        "outputs": outputs,
    } | more


LOG = [
    run(number, {"messages": given}, {"choices": [{"message": reply}]})
    for number, (given, reply) in enumerate(turns(NOTES), 1)
]
SHORT = LOG[:1]
