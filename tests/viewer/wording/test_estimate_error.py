import pytest

from inview.viewer.wording.phrases import estimate_error

from logs import block, invocation, native


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("gpt-4o", "a median error of 0.5% for a step's growth and 1.0% for a whole request."),
        ("deepseek-chat", "Token estimates for DeepSeek have a median error of 1.6% for a step's growth."),
        ("mistral-large", "has not been measured for this model."),
        (None, "has not been measured for this model."),
    ],
)
def test_only_a_measured_error_is_given(analyse, model, words):
    [step] = analyse(native(block("ask", "user_message", "Hello."), invocation("a", ["ask"], model=model))).steps
    assert estimate_error(step).endswith(words)
