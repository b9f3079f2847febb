from logs import conversation

LOG = conversation(("read_file", {"path": "notes.md"}, "buy milk"), reply="It says to buy milk.")
SHORT = LOG[:3]
