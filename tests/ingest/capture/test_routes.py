"""Where an agent is pointed. Nothing here opens a connection."""

from pathlib import Path

import pytest

from inview.ingest.capture.routes import plan_routes
from inview.models.facts.errors import InviewError

GATEWAY = "https://gateway.example"


def upstreams(plan):
    return {name: route.url for name, route in plan.variables.items()}


def test_by_default_each_call_goes_where_it_would_have_gone():
    found = upstreams(plan_routes([], {"OPENAI_API_BASE": f"{GATEWAY}/v1/"}))
    assert found["OPENAI_BASE_URL"] == found["OPENAI_API_BASE"] == f"{GATEWAY}/v1"
    assert found["ANTHROPIC_BASE_URL"] == "https://api.anthropic.com"


@pytest.mark.parametrize("url", [GATEWAY, f"{GATEWAY}/v1"])
def test_one_upstream_takes_the_place_of_all(url):
    plan = plan_routes([url], {"ANTHROPIC_BASE_URL": "https://other.example"}, for_codex=True)
    assert {(route.url, route.chatgpt_url) for route in plan.routes} == {(GATEWAY, None), (f"{GATEWAY}/v1", None)}
    assert upstreams(plan)["OPENAI_BASE_URL"] == f"{GATEWAY}/v1"
    assert upstreams(plan)["GOOGLE_GEMINI_BASE_URL"] == GATEWAY


def test_any_variable_can_be_given_an_upstream():
    plan = plan_routes([f"HARBOUR_URL={GATEWAY}/api"], {})
    assert upstreams(plan)["HARBOUR_URL"] == f"{GATEWAY}/api"
    assert plan.settings("P")["HARBOUR_URL"] == "P/harbour_url"


def test_an_address_in_a_dotenv_file_is_not_overruled():
    Path(".env").write_text(f"export OPENAI_BASE_URL={GATEWAY}\n")
    plan = plan_routes([], {})
    assert not {"OPENAI_BASE_URL", "OPENAI_API_BASE"} & plan.variables.keys()
    assert "--upstream OPENAI_BASE_URL=URL" in plan.warnings[0]


def test_only_what_the_proxy_turns_off_is_restored():
    assert plan_routes([], {}).settings("P")["ENABLE_TOOL_SEARCH"] == "true"
    for environment in ({"ENABLE_TOOL_SEARCH": "false"}, {"ANTHROPIC_BASE_URL": GATEWAY}):
        assert "ENABLE_TOOL_SEARCH" not in plan_routes([], environment).settings("P")


def test_loopback_is_exempted_from_the_networks_proxy():
    settings = plan_routes([], {"HTTP_PROXY": GATEWAY, "NO_PROXY": "intranet"}).settings("P")
    assert settings["NO_PROXY"] == settings["no_proxy"] == "intranet,127.0.0.1"


def test_codex_keeps_the_upstreams_of_its_configuration(tmp_path):
    (tmp_path / "config.toml").write_text(f'[model_providers.ours]\nbase_url = "{GATEWAY}"\n')
    plan = plan_routes([], {"CODEX_HOME": str(tmp_path)}, for_codex=True)
    assert plan.codex_options("P")[1::2] == ['openai_base_url="P/codex-1"', 'model_providers.ours.base_url="P/codex-2"']
    assert plan.codex_keys["model_providers.ours.base_url"].url == GATEWAY


def test_codex_is_not_sent_where_it_would_not_have_gone(tmp_path):
    environment = {"CODEX_HOME": str(tmp_path), "OPENAI_BASE_URL": GATEWAY}
    assert plan_routes([], environment, for_codex=True).codex_keys["openai_base_url"].url == "https://api.openai.com/v1"
    (tmp_path / "work.config.toml").write_text(f'openai_base_url = "{GATEWAY}"')
    plan = plan_routes([], environment, for_codex=True)
    assert not plan.codex_keys and "work.config.toml sets an address" in plan.warnings[0]


@pytest.mark.parametrize("url", ["gateway.example", "ftp://x", "http://", "http://x:port", "https://me:hunter2@x"])
def test_a_wrong_address_is_refused_and_not_quoted(url):
    with pytest.raises(InviewError, match=r"^--upstream: ") as refusal:
        plan_routes([url], {})
    assert "hunter2" not in str(refusal.value)
