"""A log with made-up secrets wherever inview shows or shortens text."""

from logs import block, invocation, native

PASSWORD = "k7Qw2mZp9vLx4Rt8Jd5Hn3Bs"
URL = f"postgres://app:{PASSWORD}@db.example.org/shop"


def leaky_log(identity="leaky", ending="now"):
    # The title is cut a few characters into the password, before the @ that gives it away.
    request = f"{'Please connect. ' * 4}Using {URL} {ending}"
    return native(
        block("ask", "user_message", request),
        block("call", "tool_call", '{"path": "deploy"}', tool="list_files", call_id="1"),
        block("listing", "tool_result", "deploy/db.env", call_id="1"),
        block("reply", "reply", f"I read `deploy/db.env`, and it sets {PASSWORD} for the shop."),
        invocation("one", ["ask"], ["call"]),
        invocation("two", ["ask", "call", "listing"], ["reply"]),
        invocation("three", ["ask", "call", "listing", "reply"], error=f"{'Refused. ' * 6}At {URL}"),
        id=identity,
    )


def leaked(shown):
    """The runs of four characters of the password that a text holds."""
    pieces = (PASSWORD[start : start + 4] for start in range(len(PASSWORD) - 3))
    return [piece for piece in pieces if piece in shown]
