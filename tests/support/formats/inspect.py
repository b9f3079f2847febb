from inspect_logs import calling, evaluation, model, sample

from logs import result, user

asked, read = [user("What is in notes.md?")], calling("c1", "read_file", path="notes.md")
events = [model(asked, read), model([*asked, read, result("c1", "buy milk")], "It says to buy milk.")]
LOG = [evaluation(sample(events))]
SHORT = [evaluation(sample(events[:1]))]
