"""Which tools speak to the user."""

import json

import pytest

from inview.models.context.tools.speaking import described_as_speaking, words_to_user

SAID = "The limit is 3."


@pytest.mark.parametrize(
    ("tool", "arguments", "speaks"),
    [
        ("respond", {"content": SAID}, True),
        ("messageUser", {"words": SAID}, True),
        ("mcp__desk__reply_to_customer", {"ticket": "T-1", "body": SAID}, True),
        ("send_message", {"message": SAID}, True),
        ("send_message", {"recipient": "user", "message": SAID}, True),
        ("task_done", {"summary": SAID}, True),
        ("submit", {"answer": SAID}, True),
        ("send_message", {"to": "reviewer", "message": SAID}, False),
        ("reply", {"channel_id": "C7", "text": SAID}, False),
        ("send_email", {"body": SAID}, False),
        ("delete_message", {"text": SAID}, False),
        ("show_user", {"name": SAID}, False),
    ],
)
def test_a_tool_is_known_by_its_name_and_arguments(tool, arguments, speaks):
    assert words_to_user(tool, arguments, described=False) == (SAID if speaks else "")


@pytest.mark.parametrize(
    ("description", "speaks"),
    [
        ("Sends a short message to the user.", True),
        ("Use this tool to talk to the customer", True),
        ("Send a message to the user's manager.", False),
        ("Looks up the user.", False),
    ],
)
def test_a_tool_is_known_by_its_description(description, speaks):
    described = described_as_speaking(json.dumps({"name": "emit", "description": description}))
    assert words_to_user("emit", {"text": SAID}, described=described) == (SAID if speaks else "")
