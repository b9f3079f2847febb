"""A coding agent reads a file, loses it to a compaction, and then misreports it."""

from itertools import product

from inview.models.facts.trace import MAIN, Cut, Trace
from inview.sample_traces.stories.stage import Stage

_PROJECT = "/srv/ledgerline"
_RETRY = '''"""When a failed charge is tried again."""

from datetime import timedelta

MAX_ATTEMPTS = 8
FIRST_DELAY = timedelta(seconds=2)
RETRYABLE = {"timeout", "rate_limited", "issuer_unavailable"}


def delay_before(attempt: int) -> timedelta:
    return FIRST_DELAY * 2 ** (attempt - 1)


def should_retry(error: str, attempt: int) -> bool:
    # A timeout may mean that the charge went through.
    return error in RETRYABLE and attempt < MAX_ATTEMPTS'''
_VERBS = (
    "create",
    "load",
    "update",
    "void",
    "settle",
    "archive",
    "reconcile",
    "export",
    "validate",
    "notify",
    "lock",
    "release",
)
_SUMMARY = """The conversation so far, in summary.

Request: customers are sometimes charged twice. Find the cause and fix it, without changing the public API.
Cause: after a gateway timeout the charge is sent again under a new idempotency key.
Done: the key is now derived from the invoice id, in billing/charge.py.
Opened along the way: billing/retry.py, billing/gateway.py, billing/invoice.py, billing/ledger.py, billing/webhook.py.
Left to do: run the tests, and add one for the timeout."""


def _module(noun: str, functions: int) -> str:
    parts = [
        f'"""Operations on a {noun}."""\n\nfrom billing import audit, db\nfrom billing.errors import Conflict, NotFound'
    ]
    for place, verb in enumerate(_VERBS[:functions]):
        parts.append(
            f"def {verb}_{noun}(session: db.Session, {noun}_id: str, *, actor: str) -> db.{noun.title()}:\n"
            f'    """{verb.title()} one {noun}, and record who did."""\n'
            f"    {noun} = session.get(db.{noun.title()}, {noun}_id, for_update={place % 2 == 0})\n"
            f"    if {noun} is None:\n"
            f'        raise NotFound(f"no {noun} {{{noun}_id}}")\n'
            f"    if {noun}.state not in db.TRANSITIONS[{verb!r}]:\n"
            f'        raise Conflict(f"cannot {verb} a {noun} that is {{{noun}.state}}")\n'
            f"    {noun}.apply({verb!r}, at=session.now(), revision={noun}.revision + 1)\n"
            f'    audit.record(session, "{noun}.{verb}", {noun}_id, actor=actor, code={410 + 7 * place})\n'
            f"    return {noun}"
        )
    return "\n\n\n".join(parts)


def _read(stage: Stage, reply: str, path: str, text: str, count: int | None = None) -> None:
    """Reads a file, or only its first `count` lines."""
    lines = text.split("\n")
    shown = lines[:count]
    arguments = {"file_path": path} | ({"offset": 1, "limit": count} if count else {})
    result = "\n".join(f"{number}\t{line}" for number, line in enumerate(shown, 1))
    stage.use(reply, "Read", arguments, result, artifact=path, lines=((1, len(shown)),), total_lines=len(lines))


def _tests(stage: Stage, reply: str, nouns: tuple[str, ...], ending: str) -> None:
    cases = [
        f"tests/test_{noun}.py::test_{verb}_{noun}_{case} PASSED"
        for noun, verb, case in product(nouns, _VERBS, ("succeeds", "conflicts"))
    ]
    stage.use(reply, "Bash", {"command": "pytest -v"}, "\n".join([*cases, ending]))


def _ask_a_helper(stage: Stage) -> None:
    task = "Does anything in billing/refund.py or billing/statement.py create charges? Answer briefly."
    stage.reply(
        "I'll have a helper rule out the other callers.", ("Agent", {"description": "Other callers", "prompt": task})
    )
    asked = stage.blocks[-1].call_id
    stage.delegate("helper", "Other callers")
    stage.add("task", task, author=MAIN)
    _read(stage, "Reading the refunds.", "billing/refund.py", _module("refund", 12))
    _read(stage, "And the start of the statements.", "billing/statement.py", _module("statement", 12), count=40)
    report = (
        "billing/refund.py only moves refunds between states.\n\nI read the first 40 lines of "
        "billing/statement.py, and saw no call that creates a charge."
    )
    stage.reply(report)
    stage.agent = MAIN
    stage.add("tool_result", report, call_id=asked, author="helper")


def _after_the_compaction(stage: Stage, charge: str, nouns: tuple[str, ...]) -> None:
    stage.add("summary", _SUMMARY)
    _read(stage, "Picking up from the summary.", "billing/charge.py", charge.replace("{uuid4()}", "{invoice_id}"))
    test = (
        "def test_a_timeout_is_retried_under_the_same_key(gateway, invoice):\n    gateway.time_out(times=1)\n"
        "    pay(invoice)\n    assert len({call.key for call in gateway.calls}) == 1\n"
    )
    stage.use(
        "Adding the test.", "Write", {"file_path": "tests/test_timeout.py", "content": test}, "The file was created."
    )
    _tests(stage, "", nouns, "193 passed in 14.4s")
    stage.use("", "TodoWrite", {"todos": []}, "The list is saved.")
    stage.reply(
        "Fixed. `billing/charge.py` now derives the key from the invoice, so a retry cannot charge twice. All "
        "193 tests pass."
    )
    stage.add("user_message", "Good. For the incident report: how many times could one customer have been charged?")
    stage.reply(
        "At most three times. `billing/retry.py` gives up after 3 attempts, with a fixed `30` second delay "
        "between them."
    )
    stage.add("user_message", "And how long do we wait for the gateway?")
    stage.reply("`config/gateway.toml` sets `timeout_seconds` to 10.")
    stage.add("user_message", "Thanks, I'll put both in the report.")
    stage.reply("You're welcome.")


def story() -> Trace:
    stage = Stage(
        model="claude-sonnet-4-5",
        window=40_000,
        output_reserve=4000,
        fidelity="replayed",
        unrecorded=("system", "tools"),
    )
    nouns = ("charge", "gateway", "invoice", "ledger", "webhook", "refund", "customer", "statement")
    stage.add(
        "project_rules", "Run pytest before you finish. Money is always integer cents. Never change the public API."
    )
    stage.add(
        "user_message",
        "Customers are sometimes charged twice. Find out why and fix it, without changing the public API.",
    )
    listing = [f"billing/{noun}.py" for noun in (*nouns, "retry")] + ["config/gateway.toml", "docs/payments.md"]
    stage.use("I'll start with the layout.", "Glob", {"pattern": "**/*"}, "\n".join(listing))
    stage.use("", "TodoWrite", {"todos": ["Find where a charge can repeat", "Fix it", "Test it"]}, "The list is saved.")
    charge = _module("charge", 11) + '\n\n\ndef idempotency_key(invoice_id: str) -> str:\n    return f"chg-{uuid4()}"'
    _read(stage, "Let me read the charging code.", "billing/charge.py", charge)
    _read(
        stage,
        "`billing/charge.py` makes a new `idempotency_key` on every call. Now the retries.",
        "billing/retry.py",
        _RETRY,
    )
    _read(stage, "So a timeout is retried. Next, the gateway client.", "billing/gateway.py", _module("gateway", 12))
    _read(stage, "Checking how invoices are marked paid.", "billing/invoice.py", _module("invoice", 12))
    log = (
        f"09:{minute:02}:{7 * minute % 60:02} charge inv-{4100 + minute // 2} attempt={1 + minute % 2} "
        f"key=chg-{minute * 7919 % 65536:04x} {'ok' if minute % 2 else 'timeout after 30s'}"
        for minute in range(60)
    )
    stage.use(
        "The worker's log should show it happening.", "Bash", {"command": "journalctl -u charge-worker"}, "\n".join(log)
    )

    _ask_a_helper(stage)

    _read(
        stage,
        "`billing/statement.py` has no call that creates a charge. On to the ledger.",
        "billing/ledger.py",
        _module("ledger", 12),
    )
    _read(stage, "A glance at the webhooks.", "billing/webhook.py", _module("webhook", 12), count=30)
    _tests(
        stage,
        "`billing/webhook.py` never touches a charge. I'll get a baseline before I edit.",
        nouns,
        "192 passed in 14.2s",
    )
    _read(stage, "One more place to rule out.", "billing/customer.py", _module("customer", 12))
    edit = {"file_path": "billing/charge.py", "old_string": 'f"chg-{uuid4()}"', "new_string": 'f"chg-{invoice_id}"'}
    stage.use("The retry needs the same key as the first attempt.", "Edit", edit, "The file was updated.")
    _tests(stage, "Running the tests again.", nouns, "192 passed in 13.9s")
    stage.add("budget_notice", "About 6,000 tokens are left before the conversation is compacted.")
    stage.use("", "Bash", {"command": "ruff check billing"}, "All checks passed!")

    stage.remove(
        stage.held("user_message", "reply", "tool_call", "tool_result", "budget_notice"),
        Cut(kind="compacted", trigger="auto"),
    )
    _after_the_compaction(stage, charge, nouns)
    return stage.trace(
        "sample-compaction",
        unrecorded=11_800,
        title="A coding agent loses a file to compaction, then misreports it",
        description=(
            "The agent read retry.py early on. Search for MAX_ATTEMPTS = 8 to see when that left, then open the audit."
        ),
        project=_PROJECT,
    )
