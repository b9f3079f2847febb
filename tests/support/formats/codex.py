from logs import Rollout

rollout = Rollout()
rollout.say("user", "What is in notes.md?")
rollout.call("c1", "cat notes.md")
rollout.usage(1000)
rollout.output("c1", "buy milk")
rollout.say("assistant", "It says to buy milk.")
rollout.usage(1100)
LOG = rollout.records
SHORT = LOG[:5]
