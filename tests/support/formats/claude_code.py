from logs import Session

session = Session()
session.user("What is in notes.md?")
session.use("Read", {"file_path": "/repo/notes.md"}, "1\tbuy milk")
session.assistant("It says to buy milk.", tokens=1100)
LOG = session.records
SHORT = LOG[:3]
