"""An incident agent moves large evidence out of its window, and then cites an artifact that it never opened."""

from hashlib import sha256

from inview.models.facts.trace import MAIN, Block, Contract, Cut, ReferenceEvent, Trace
from inview.sample_traces.stories.stage import Stage

_GATEWAY = "\n".join(
    f"02:{n // 6 + 10}:{n % 6 * 10:02} GET /search {504 if n > 40 and n % 3 else 200} "
    f"{90 + max(0, n - 40) * 61}ms upstream=search-{n % 4}"
    for n in range(160)
)
_POOL = "\n".join(
    f"02:{n // 4 + 10}:{n % 4 * 15:02} in_use={min(40, 12 + n)} of 40 waiting={max(0, n - 28) * 3}" for n in range(110)
)
_POOL += "\nA connection leak in the indexer is suspected as the cause, but is not confirmed."
_DEPLOY = "\n".join(
    f"search/config/shard_{n:02}: replicas 2 -> 2, refresh_interval {30 if n % 5 else 1}s" for n in range(90)
)


def _contract(
    stage: Stage, name: str, content: str, cue: str | None, representation: str, payload: Block | None = None
) -> str:
    """Promises to keep the content, and gives the text that stands for it."""
    pointer = f"artifact://inc-207/{name}"
    stage.contracts.append(
        Contract(
            pointer=pointer,
            object=f"inc-207/{name}",
            cue=cue,
            representation=representation,
            version="1",
            locator=f"inc-207/{name}.txt",
            scope=(MAIN,),
            provenance=f"collected for INC-207 as {name}",
            sha256=sha256(content.encode()).hexdigest(),
            success="admitted",
            payload=payload.id if payload else None,
            write_tokens=60 if cue else 0,
        )
    )
    return f"{pointer} (cue: {cue})" if cue else pointer


def _externalise(stage: Stage, result: Block, name: str, cue: str, representation: str) -> None:
    place = stage.window.index(stage.blocks.index(result))
    stage.remove(
        [result], Cut(kind="externalised", trigger="a result over 1,500 tokens, idle for a call", blocks=(result.id,))
    )
    stage.add(
        "tool_result",
        "Stored as " + _contract(stage, name, result.text, cue, representation, result),
        call_id=result.call_id,
    )
    stage.window.insert(place, stage.window.pop())


def story() -> Trace:
    stage = Stage(model="gpt-4.1", window=16_000, output_reserve=2000)
    stage.define("get_incident", "Fetch an incident and its evidence.", number="The incident.")
    stage.define("tail_logs", "The latest lines of a service's log.", service="The service.")
    stage.define("query_metric", "A metric's recent values.", query="The metric.")
    stage.define("load_artifact", "Bring stored evidence back into the conversation.", uri="Its artifact:// pointer.")
    stage.define("update_plan", "Replace the working plan.", plan="The steps.")
    stage.add(
        "system_prompt",
        "You help the on-call engineer. Large results are stored behind artifact:// pointers; load one before "
        "you rely on it.",
    )
    stage.add("memory", "The search service runs four shards behind one gateway. The indexer shares its database pool.")
    request = stage.add("user_message", "Search has been timing out since 02:15. Find the cause of INC-207.")
    stage.settings["objective"] = (request.id,)

    evidence = _contract(stage, "deploy-diff", _DEPLOY, None, "record")
    stage.use("", "get_incident", {"number": "207"}, f"INC-207: search times out. Severity 2.\nAttached: {evidence}")
    stage.use(
        "", "update_plan", {"plan": "1. Gateway logs. 2. Database pool. 3. The latest deploy. 4. Report."}, "Saved."
    )
    logs = stage.use("I'll start at the gateway.", "tail_logs", {"service": "gateway"}, _GATEWAY)
    stage.use(
        "The timeouts hit every shard alike.",
        "query_metric",
        {"query": "search_p95_ms"},
        "02:10 92\n02:15 110\n02:20 2900\n02:25 6400",
    )
    _externalise(stage, logs, "gateway-log", "504s from all four shards, starting at 02:16", "raw log")
    pool = stage.use("Something that they share, then.", "tail_logs", {"service": "pool-monitor"}, _POOL)
    stage.use(
        "The pool is full from 02:17.",
        "query_metric",
        {"query": "indexer_jobs"},
        "02:10 3\n02:15 3\n02:20 41\n02:25 44",
    )
    _externalise(stage, pool, "pool-log", "a connection leak in the indexer is the cause", "raw log")
    stage.use("", "query_metric", {"query": "db_cpu_percent"}, "02:10 31\n02:15 33\n02:20 88\n02:25 91")
    stage.add("budget_notice", "6 of 20 tool calls are left.")

    pointer = "artifact://inc-207/gateway-log"
    again = stage.use("I need the exact start time.", "load_artifact", {"uri": pointer}, _GATEWAY)
    asked = stage.calls[-1].id
    digest = sha256(_GATEWAY.encode()).hexdigest()
    stage.use(f"{pointer} shows the first 504 at 02:16:50.", "update_plan", {"plan": "4. Report."}, "Saved.")
    stage.events += [
        ReferenceEvent(artifact=pointer, rung="attempted", invocation=asked),
        ReferenceEvent(artifact=pointer, rung="checked", invocation=asked, version="1"),
        ReferenceEvent(artifact=pointer, rung="returned", invocation=asked, sha256=digest, representation="raw log"),
        ReferenceEvent(artifact=pointer, rung="admitted", invocation=stage.calls[-1].id, block=again.id),
    ]
    stage.reply(
        "The database pool has been full since 02:17. artifact://inc-207/pool-log proves a connection leak in "
        "the indexer."
    )
    stage.add("user_message", "Could the 02:12 deploy have done it? If so I'd rather roll back than restart.")
    stage.reply(
        "No. I reviewed artifact://inc-207/deploy-diff, and it only changes log formatting. Restart the indexer."
    )
    stage.add("user_message", "Restarted. It's still timing out.")
    stage.use("", "query_metric", {"query": "search_p95_ms"}, "02:40 6100\n02:45 6350")
    stage.reply("The restart did not help, so the leak is not the whole story.")
    return stage.trace(
        "sample-incident",
        title="An incident agent cites stored evidence that it never opened",
        description=(
            "Three artifacts sit behind pointers, and the agent loads one. Recovery shows their states; the "
            "audit shows what it claimed."
        ),
    )
