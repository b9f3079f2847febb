"""What is masked, and what is left readable. Every secret here is made up, and put together when the test runs."""

import json

import pytest

from inview.ingest import load
from inview.viewer.wording.masking import secrets_of
from inview.viewer.wording.redaction import Redactor
from inview.viewer.wording.secrets import known
from inview.viewer.wording.secrets.search import find_secrets

from logs import block, invocation, native, write

NOISE = "q7Zr2LmX9vKd4TbW8nHc3JyF6sPg5AeU1oRi0MxVz7QlN2kD9wBt4YhC8jSf3GpE6uLa5IrO1m"
KEY_LINES = [NOISE[:64], NOISE[::-1][:64], "Zm9v9A=="]
PEM = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"])
TOKENS = [
    "AKIA" + NOISE[:16].upper(),
    "ghp_" + NOISE[:36],
    "ghs_" + NOISE[:50],
    "github_pat_" + NOISE,
    "glpat-" + NOISE[:20],
    "glagent-" + NOISE,
    "sk-ant-api03-" + NOISE + "-x_y",
    "sk-proj-" + NOISE,
    "apify_api_" + NOISE[:36],
    "dapi" + "3f2a9c1d4e5b6a7f8091a2b3c4d5e6f7",
    "lin_api_" + NOISE[:40],
    "sk_live_" + NOISE,
    "xoxb-" + "1234-5678-" + NOISE[:24],
    "AIza" + NOISE[:35],
    "hf_" + NOISE[:34],
    "SG." + NOISE[:22] + "." + NOISE[:43],
    "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0." + NOISE[:43],
    "https://hooks.slack.com/services/" + "T01/B02/" + NOISE[:24],
]


@pytest.fixture
def redactor(tmp_path):
    def make(*texts):
        blocks = [block(str(place), "file", text) for place, text in enumerate(texts)]
        return Redactor(load(write(tmp_path / "log", native(*blocks, invocation("c", []))))[0], "masked")

    return make


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:8])
def test_a_vendors_token_is_masked_whole(redactor, token):
    assert redactor().text(f"naïve → use {token}. Then go") == "naïve → use [masked]. Then go"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgres://app:hunter2@db/x", "postgres://app:[masked]@db/x"),
        ("redis://:p@ss!w0rd$@cache:6379", "redis://:[masked]@cache:6379"),
        ("https://me:a/b+c@host/x", "https://me:[masked]@host/x"),
        ("https://host/a?x=1&sig=abc%2F&y=2", "https://host/a?x=1&sig=[masked]&y=2"),
        ("-H 'Authorization: Bearer abc.def' -v", "-H 'Authorization: Bearer [masked]' -v"),
        ('{"authorization": "Basic dTpw"}', '{"authorization": "Basic [masked]"}'),
        ("sent bearer 8f2k-x9 twice", "sent bearer [masked] twice"),
        ("Cookie: sid=abc; theme=dark\nHost: x", "Cookie: [masked]\nHost: x"),
        ("curl -s -u me:letmein https://x", "curl -s -u me:[masked] https://x"),
        ("HOST=db\nDB_PASSWORD=two words\nPORT=1", "HOST=db\nDB_PASSWORD=[masked]\nPORT=1"),
        ("    12→export SIGNING_KEY=a b\r\n", "    12→export SIGNING_KEY=[masked]\r\n"),
        ("run SMTP_PASS='a b' now", "run SMTP_PASS='[masked]' now"),
        ("it sets `SECRET_KEY_BASE=abc` there", "it sets `SECRET_KEY_BASE=[masked]` there"),
        ('{"cmd": "API_TOKEN=\\"a b\\" go"}', '{"cmd": "API_TOKEN=\\"[masked]\\" go"}'),
        ('{"text": "A=1\\nMY_KEY=abc\\nB=2"}', '{"text": "A=1\\nMY_KEY=[masked]\\nB=2"}'),
        ('{"apiKey": "a\\"b", "n": 1}', '{"apiKey": "[masked]", "n": 1}'),
        ("db:\n  password: pässwört # old\n", "db:\n  password: [masked] # old\n"),
        ("aws_secret_access_key = abc/def+ghi", "aws_secret_access_key = [masked]"),
        ("login --password swordfish --now", "login --password [masked] --now"),
        ("the password is hunter22 for now", "the password is [masked] for now"),
    ],
)
def test_a_secret_is_known_by_its_surroundings(redactor, text, shown):
    assert redactor().text(text) == shown


@pytest.mark.parametrize(
    "form",
    [
        "The password is {}.",
        "My password for the staging database was {}, I think",
        "The passphrase is now **{}**",
        "I set the password to `{}` there",
        'log in with password "{}" and wait',
        "Password: {} (change it)",
        "mysql -h db -u root -p{} shop",
        "mysqldump -uroot -p'{}' shop",
        '["mysql", "-u", "root", "-p{}"]',
        "sshpass -p {} ssh host",
        "redis-cli -h cache -a {} ping",
        "docker login -u me -p {} registry",
        "sqlcmd -S db -U sa -P {} -Q x",
        "echo '{}' | sudo -S true",
        "openssl rsa -passin pass:{} -in a",
        "aws configure set aws_secret_access_key {} --profile a",
        "CREATE USER app IDENTIFIED BY '{}';",
        "ALTER ROLE app WITH PASSWORD '{}';",
        "machine host login me password {}",
        "<password>{}</password>",
        "- name: DB_PASSWORD\n  value: {}",
        "X-Api-Key: {}",
        "The password has been changed to {}.",
        'get(url, auth=("me", "{}"))',
        "me:{}@tcp(db:3306)/shop",
        "gh secret set NAME --body {}",
        'ConvertTo-SecureString "{}" -AsPlainText',
        "Authorization: Bot {}",
        '{{"Cookie": "sid={}"}}',
    ],
)
@pytest.mark.parametrize("secret", ["swordfish", "Tr0ub4dor.x"])
def test_a_password_is_known_in_prose_and_on_a_command_line(redactor, form, secret):
    assert redactor().text(form.format(secret)) == form.format("[masked]").replace("sid=", "")


@pytest.mark.parametrize(
    "form",
    [
        "a\\n{}\\nb",
        "a\\\\t{}",
        "\x1b[1;32m{}\x1b[0m",
        "\\u001b[32m{}\\u001b[0m",
        "next%3D{}",
        "&quot;{}&quot;",
    ],
)
def test_no_escape_or_colour_beside_a_token_hides_it(redactor, form):
    assert redactor().text(form.format(TOKENS[6])) == form.format("[masked]")


def test_no_colour_inside_a_secret_or_its_name_hides_it(redactor):
    assert redactor().text(f"\x1b[31m\x1b[Ksk-\x1b[m\x1b[Kant-{NOISE} ok") == "\x1b[31m\x1b[K[masked] ok"
    assert redactor().text("\x1b[1mAPI_KEY\x1b[m=abc") == "\x1b[1mAPI_KEY\x1b[m=[masked]"


def test_nothing_is_left_wherever_an_analysis_cuts_a_secret(redactor):
    secret = NOISE[:24]
    known = redactor(f"Use\n postgres://app:{secret}@db/shop")
    for cut in range(1, len(secret)):
        assert known.text(f"Use postgres://app:{secret[:cut]}…") == "Use postgres://app:[masked]…"
        assert known.text(f"…{secret[cut:]}@db/shop") == "…[masked]@db/shop"


@pytest.mark.parametrize(
    "text",
    [PEM, json.dumps(PEM), PEM[:120], PEM[40:], "\n".join(f"{n}→{line}" for n, line in enumerate(PEM.split("\n")))],
    ids=["whole", "in JSON", "without its end", "without its start", "numbered"],
)
def test_a_private_key_is_masked(redactor, text):
    shown = redactor().text(text)
    assert "[masked]" in shown
    assert [line for line in KEY_LINES if line[-8:] in shown or line[:8] in shown] == []


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=4096 and input_tokens: 1200",
        "The token is counted once, by the bearer of the key.",
        "sorted(rows, key=len) at http://localhost:8080/a@b and ssh://git@host/x",
        "PWD=/home/me/project\nKEY_PATH=keys/a.pem",
        "if API_KEY == other: task-management-for-large-teams",
        "--- PASS: TestThatAVeryLongNameOfATestIsNotTakenForTheKeyOfACloud (0.1s)",
        "The password is incorrect, and the password was changed.",
        "mysql -u root -p shop && mkdir -p build",
        "connect(password=password, token=self.token, api_key=load_key())",
        "    password: str",
        "API_KEY=${API_KEY} TOKEN=$CI_TOKEN",
        "commit 3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b at 203.0.113.9",
    ],
)
def test_ordinary_text_stays(redactor, text):
    assert redactor(text).text(text) == text


def test_a_secret_from_elsewhere_in_the_trace_is_masked_bare_or_cut_short(redactor):
    known = redactor("DB_PASSWORD=production-Xk29", PEM, TOKENS[1])
    assert known.text("Log in with production-Xk29, in production mode.") == "Log in with [masked], in production mode."
    assert known.text(f"The call said: {TOKENS[1][:12]}") == "The call said: [masked]"
    assert known.text(f"One line is {KEY_LINES[1]}.") == "One line is [masked]."


def test_what_only_names_a_secret_is_not_hidden_elsewhere(redactor):
    known = redactor("API_KEY=/srv/application/keys/main", "TOKEN=x pytest tests/integration/test_billing.py")
    text = "/srv/application/keys/main and tests/integration/test_billing.py"
    assert known.text(text) == text


def test_no_slice_shows_part_of_a_secret(redactor):
    text, masking = f"<<{TOKENS[1]}>> <<a://u:hunter2@>>", redactor()
    shown = {masking.part(text, start, start + 9).replace("[masked]", "") for start in range(len(text))}
    assert set("".join(shown)) == set("<> a:/u@")


@pytest.mark.parametrize(
    "unit", ["eyJ", "sk-", "//", "://a:", "token=", "A", " ", "curl ", '\\"', "BEGIN PRIVATE KEY "]
)
def test_a_megabyte_of_near_misses_is_got_through(redactor, unit):
    """A pattern that backtracked would take hours."""
    text = unit * (2**20 // len(unit)) + f"\0 {TOKENS[1]}"
    assert redactor().part(text, len(text) - 41, len(text)) == " [masked]"


def test_a_trace_that_has_grown_has_only_its_new_texts_searched(tmp_path, monkeypatch):
    def trace_of(*texts):
        blocks = [block(f"b{number}", "file", text) for number, text in enumerate(texts)]
        return load(write(tmp_path / "log.jsonl", native(*blocks, invocation("c1", ["b0"]))))[0]

    texts = ["DB_PASSWORD=Tr0ub4dor-x93", "I typed Zq9xk2-plum-77 there."]
    earlier = trace_of(*texts)
    secrets_of(earlier)
    grown = trace_of(*texts, "API_KEY=Zq9xk2-plum-77").model_copy(update={"id": earlier.id})
    searched = []
    monkeypatch.setattr(known, "find_secrets", lambda text: searched.append(text) or find_secrets(text))
    redactor = Redactor(grown, "masked")
    assert redactor.text("Tr0ub4dor-x93 or Zq9xk2-plum-77") == "[masked] or [masked]"
    assert redactor.text("I typed Zq9…") == "I typed [masked]…"
    assert searched == ["API_KEY=Zq9xk2-plum-77"]
    shrunk = trace_of(texts[1]).model_copy(update={"id": earlier.id})
    assert Redactor(shrunk, "masked").text("Tr0ub4dor-x93") == "Tr0ub4dor-x93"
