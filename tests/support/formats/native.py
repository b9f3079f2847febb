from logs import block, invocation, native

LOG = native(
    block("ask", "user_message", "What is in notes.md?"),
    block("call", "tool_call", '{"path": "notes.md"}', tool="read_file", call_id="1"),
    invocation("first", ["ask"], ["call"]),
    block("result", "tool_result", "buy milk", call_id="1"),
    block("answer", "reply", "It says to buy milk."),
    invocation("second", [{"first": "ask", "last": "result"}], ["answer"]),
)
SHORT = LOG[:4]
