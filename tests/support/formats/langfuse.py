from formats.spans import NOTES, turns


def observation(number, given, output, kind="GENERATION", **more):
    times = {"startTime": f"2026-01-05T10:{number:02}:00Z", "endTime": f"2026-01-05T10:{number:02}:30Z"}
    return {"id": f"o{number}", "traceId": "t1", "type": kind, **times, "input": given, "output": output, **more}


LOG = [observation(number, *turn, model="gpt-4.1") for number, turn in enumerate(turns(NOTES), 1)]
SHORT = LOG[:1]
