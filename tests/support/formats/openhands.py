from openhands_logs import Sdk

sdk = Sdk()
sdk.say("user", "What is in notes.md?")
sdk.run("cat notes.md", "buy milk")
sdk.say("assistant", "It says to buy milk.")
LOG = sdk.events
SHORT = LOG[:3]
