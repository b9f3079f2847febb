"""The rules that find secrets: Betterleaks' for vendors' tokens (see NOTICE), and inview's for what a name gives away.

They are RE2 expressions, run on ASCII in which any other character is a question mark.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Literal


@dataclass(frozen=True)
class SecretRule:
    name: str
    keywords: Sequence[str]
    """In lower case. If there are any, the rule is run only on a text that holds one of them."""
    regex: str
    least_entropy: float = 0
    finds: Literal["token", "value", "word"] = "token"
    """A token is known by its shape. A value follows a name, and may be code. A word may be ordinary prose."""


# A vendor's own rule asks for the exact length, which a token that was cut, or a newer one, does not have.
_PREFIXED = (
    ("sk-", r"\bsk-(?:ant|proj|svcacct|admin|or|lf)-[\w-]{8,}|\bsk-[A-Za-z0-9]{20,}"),
    ("aiza ya29.", r"\bAIza[\w-]{16,}|\bya29\.[\w-]{16,}"),
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"\b(?:gh[pousr]_[A-Za-z0-9]{8,}|github_pat_\w{12,})"),
    ("glpat- gldt- glrt- glptt- glagent-", r"\bgl(?:pat|dt|rt|ptt|agent)-[\w-]{12,}"),
    ("hf_ gsk_ npm_ whsec_", r"\b(?:hf|gsk|npm|whsec)_[A-Za-z0-9]{24,}"),
    ("k_live_ k_test_", r"\b[rs]k_(?:live|test)_[A-Za-z0-9]{12,}"),
    ("xai- pplx-", r"\b(?:xai|pplx)-[A-Za-z0-9]{32,}"),
    ("xox", r"\bxox[abeoprs]-\d+-[\w-]{4,}"),
    ("akia asia", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("sg.", r"\bSG\.[\w-]{22}\.[\w-]{16,}"),
    ("eyj", r"\beyJ[\w=-]{8,}\.eyJ[\w=-]*"),
    ("hooks.slack.com", r"https://hooks\.slack\.com/services/T\w+/B\w+/\w+"),
)

# Tool calls are JSON, so a quotation mark may be written with a backslash.
_QUOTE = r"""\\*["']"""
_QUOTED = r"""\\+"((?:[^"\\\n]|\\+[^"\\\n])+)|"((?:[^"\\\n]|\\[^\n])+)|'([^'\n]+)"""
_BARE = r"""((?:[^\s"'`\\=]|\\[^\snrt"\\])(?:[^\s"`\\]|\\[^\snrt"\\])*)"""
_VALUE = f"(?:{_QUOTED}|{_BARE})"
_REST_OF_LINE = r"""([^\s"'=](?:[^\r\n]*\S)?)"""
_LINE_START = r"(?m:^)[ \t]*(?:\d+[\t?:][ \t]*)?(?:export |- |[+-])?"
_VARIABLE = (
    r"(?:[A-Z0-9_]*(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)|\w*_(?:PASS|PWD|PAT|AUTH)|SSHPASS)"
    r"(?:_(?:\d+|BASE|PROD|DEV|TEST|LIVE))?"
)
_PASSWORD = r"pass(?:word|wd|phrase|code)|passwort|contrase\??n?a|mot de passe"
_KEY = r"(?:api|auth|access|account|client|secret|service|signing|encryption|master|priv|private|db|database)[_-]?key"
_NAME = rf"(?i:{_PASSWORD}|{_KEY}|(?:db|database|key|smtp|admin|user)[_-]?(?:pass|pwd)|secret|token)"
_SPOKEN = rf"(?i:{_PASSWORD}|\bpwd?|(?-i:\bPIN)|token|secret|(?:api|access|secret|license|licence|private) ?key)"
_PURPOSE = r"(?: (?:for|of|to|on|from) [^\n]{1,60}?)?"
_SET = r"(?:(?:re)?set|changed|updated) to"
_IS = rf"{_PURPOSE}(?: (?:is|was|will be|should be|has been)(?: now| still)?(?: {_SET})?|'s| {_SET}| to| [-=]>| \?)"
_MARKED = r"""\\*["'`]([^\n"'`\\]+)\\*["'`]|\*\*([^\s*]+)\*\*"""
_WITH_DIGIT = r"""([^\s"'`\\(\[*]*\d[^\s"'`\\]{3,}|[^\s"'`\\(\[*]{5,}\d[^\s"'`\\]*)"""
# The words of one command up to an option, in a shell's line or in a list of arguments.
_GAP = r"""(?:[ \t]+|\\*["'], ?\\*["']|[ \t]*\\\n[ \t]*)"""
_WORDS = rf"(?:{_GAP}[^\s|;&]+)*?{_GAP}"

# In place of keywords that most texts hold, such as "key". These rules are tried together, in one pass. One that opens
# with a wide class, or skips over words, would make that pass slow, and needs keywords.
_ANYWHERE = ""

_VALUES = (
    ("private", r"(?s)BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-*(.*?)(?:-* ?END [A-Z0-9 ]*PRIVATE KEY|\x00|\z)"),
    ("private", r"([A-Za-z0-9+/]{40}[\w+/=\s\\?]*)-+END [A-Z0-9 ]*PRIVATE KEY"),
    ("private-lines", r"(?s)Private-Lines: \d+(.*?)(?:Private-MAC|\z)"),
    (_ANYWHERE, r"""://[^\s:/"]*:([^\s/"]+)@"""),
    (_ANYWHERE, r"""://[^\s:/"@]*:([^\s/"@\d][^\s"@]*)@"""),
    (_ANYWHERE, r"://([A-Za-z0-9_-]{20,})@"),
    (_ANYWHERE, r"""[?&](?i:key|sig|[\w-]*signature|auth)=([^\s&"'`\\]+)"""),
    ("bearer", r"(?i:bearer)[ \t]+([\w.~+/=-]*[\d_][\w.~+/=-]*|[\w.~+/=-]{16,})"),
    (
        "authorization",
        rf"(?i:authorization(?:{_QUOTE})?\]?[ \t]*[:=,][ \t]*\[?(?:{_QUOTE})?)"
        r"""(?:(?i:basic|bearer|token|bot|api-?key) +([\w.~+/=:-]+)"""
        r"""|[\w-]+ +(\w+=[^\r\n']*[^\s'"}])|(?:[\w-]+ +)?([\w.~+/=:-]*\d[\w.~+/=:-]{5,}|[\w.~+/=:-]{20,}))""",
    ),
    ("cookie", rf"""(?i:cookie)(?:{_QUOTE})?\]?[ \t]*[:=, ][ \t]*\[?(?:{_QUOTE})?([\w.-]+=[^\r\n"'\\]+)"""),
    (
        _ANYWHERE,
        r"""(?i:\bx-[\w-]*(?:key|token|secret)|(?:api|subscription)-key|private-token): *([^\s"'`\\]+)""",
    ),
    (_ANYWHERE, rf"{_LINE_START}{_VARIABLE}={_REST_OF_LINE}"),
    (_ANYWHERE, rf"{_VARIABLE}(?:{_QUOTE})?(?:[ \t]*=[ \t]*|: +){_VALUE}"),
    (_ANYWHERE, rf"""name"?: "?{_VARIABLE}"?,?\s+"?value"?: {_VALUE}"""),
    (_ANYWHERE, rf"""(?i:env|define|setdefault)\(["']{_VARIABLE}["'], *(?:{_QUOTED})"""),
    (_ANYWHERE, rf"(?:{_NAME}|\bpwd|\bpass)(?:{_QUOTE})?\]?(?:: ?str)?[ \t]*(?::=|=>|[:=])[ \t]*(?:{_QUOTED})"),
    (_ANYWHERE, rf"""(?i:[_-]key)(?:{_QUOTE})?\]?[ \t]*[:=][ \t]*{_QUOTE}([\w+/=.-]*\d[\w+/=.-]{{7,}})"""),
    (_ANYWHERE, rf"(?:{_NAME}|;(?i:pwd))={_BARE}"),
    (_ANYWHERE, rf"(?:--[\w-]*{_NAME}|--pass|-(?:store|key)pass|(?:config|configure) set \S*{_NAME}){_GAP}{_VALUE}"),
    (_ANYWHERE, rf"(?m){_LINE_START}[\w.-]*{_NAME}[ \t]*[:=][ \t]*{_BARE}[ \t]*(?:#.*)?\r?$"),
    (_ANYWHERE, rf"<[\w:]*{_NAME}>([^<\n]+)</"),
    (
        "identified",
        r"(?i:identified (?:with \w+ )?by) '([^'\n]+)",
    ),
    (_ANYWHERE, r"\bmachine \S+\s+login \S+\s+password (\S+)"),
    ("requirepass masterauth", r"(?m:^|--)(?:requirepass|masterauth) (\S+)"),
    ("_auth", r"\b_auth ?= ?(\S+)"),
    ('"auth"', r'"auth": ?"([A-Za-z0-9+/]{12,}=*)"'),
    ("authorization cookie", r"""(?i)name"?: ?"(?:authorization|(?:set-)?cookie)",\s*"?value"?: ?"([^"\n]+)"""),
    ("cookie", rf"""(?i:cookies?)(?:{_QUOTE})? ?[:=] ?(?:\{{["'][\w.-]+["']: ?)?(?:{_QUOTE})?{_WITH_DIGIT}"""),
    (_ANYWHERE, r"\bpass=([^\s&;\"'\\]{4,})"),
    (_ANYWHERE, rf"""(?i:auth)(?:=|\()\(?["'][^"'\n]+["'], ?(?:{_QUOTED})"""),
    ("@tcp( @unix(", r"\w:([^\s:]+)@(?:tcp|unix)\("),
    ("jdbc:oracle", r"jdbc:oracle:\w+:\w+/([^\s@]+)@"),
    (":5432:", r"[\w.*-]:5432:[\w*-]+:[\w*-]+:([^\s\x22]+)"),
    # Passwords on command lines.
    ("curl", rf"""\bcurl{_WORDS}-b{_GAP}(?:{_QUOTE})?([\w.-]+=[^\r\n"'\\]+)"""),
    ("lftp", r"\blftp -u [^\s,]+,(\S+)"),
    ("vault", r"\bvault login ([\w.]*\d[\w.-]+)"),
    ("secret", rf"\bgh secret set{_WORDS}(?:-b|--body){_GAP}{_VALUE}"),
    ("/user:", rf"(?i:\bnet use [^\n]*/user:)\S+ {_VALUE}"),
    ("securestring", rf"ConvertTo-SecureString (?:-String )?(?:{_QUOTED})"),
    ("mysql mariadb 7z rar", rf"\b(?:mysql\w*|mariadb[\w-]*|7z[ar]?|unrar|rar){_WORDS}-p{_VALUE}"),
    ("sshpass", rf"\bsshpass{_GAP}-p{_GAP}?{_VALUE}"),
    ("mongo login cqlsh", rf"\b(?:mongo(?:sh|dump|restore|export|import)?|cqlsh|\w+ login){_WORDS}-p{_GAP}{_VALUE}"),
    ("redis-cli valkey-cli", rf"\b(?:redis|valkey)-cli{_WORDS}-a{_GAP}{_VALUE}"),
    (
        "sqlcmd bcp zip mosquitto_",
        rf"\b(?:sqlcmd|bcp|zip|unzip|mosquitto_\w+){_WORDS}-P{_GAP}{_VALUE}",
    ),
    ("ldap", rf"\bldap[a-z]+{_WORDS}-w{_GAP}{_VALUE}"),
    ("openssl", rf"\bopenssl{_WORDS}(?:-k{_GAP}|pass:){_VALUE}"),
    ("htpasswd", rf"\bhtpasswd -\w*b\w* \S+ \S+ {_VALUE}"),
    ("curl", rf"""\bcurl{_WORDS}(?:-[a-zA-Z]*u|--(?:proxy-)?user=?){_GAP}?(?:{_QUOTE})?[^\s:]+:([^\s"'\\]+)"""),
    ("smbclient", rf"""\bsmbclient{_WORDS}-U ?[^\s%]+%([^\s"'\\]+)"""),
    ("sqlplus", r"\bsqlplus (?:-\w+ )*\w+/([^\s@]+)"),
    (
        "sudo -stdin chpasswd",
        rf"\becho (?:-n )?{_VALUE}\S? *\| *(?:sudo -S|[^|\n]*(?:chpasswd|-stdin))",
    ),
)

_WORDS_IN_PROSE = (
    (
        _ANYWHERE,
        rf"(?i:{_PASSWORD})(?:{_IS}:?|:(?: [|>]-?)?)[ \t]*\r?\n\s*(?:```\w*\s+)?`?{_WITH_DIGIT}`?[ \t]*(?m:\r?$|\x22)",
    ),
    (_ANYWHERE, rf"(?:(?:^|[^\w-])pass:|\| *(?i:{_PASSWORD}) *\|) *`?{_WITH_DIGIT}"),
    (
        "passw passphrase passcode passe",
        rf"(?:{_MARKED}|{_WITH_DIGIT}) is (?:the|my|your|our) (?:\w+ )?(?i:{_PASSWORD})\b",
    ),
    (_ANYWHERE, rf"(?i:credentials|login)(?::| are| is) [\w.@-]+(?: / |:){_WITH_DIGIT}"),
    (_ANYWHERE, rf"\bAUTH {_WITH_DIGIT}"),
    (_ANYWHERE, rf"{_SPOKEN}(?:{_IS}:?|\**:\**)[ \t]+(?:{_MARKED})"),
    (_ANYWHERE, rf"(?:{_NAME}|{_SPOKEN})(?:\**[ \t]*[:=]\**|{_IS}:? )[ \t]*`?{_WITH_DIGIT}"),
    (_ANYWHERE, rf"(?i:{_PASSWORD}) (?:{_MARKED}|{_WITH_DIGIT})"),
    (_ANYWHERE, rf"""(?i:{_PASSWORD})(?:{_IS}:?|\**:\**) ([^\s"'`\\(\[*][^\s"'`\\]{{3,}})"""),
)


def all_rules() -> list[SecretRule]:
    vendors = json.loads((files(__package__) / "rules.json").read_bytes())
    return [
        *(SecretRule(**rule) for rule in vendors),
        *(SecretRule("prefix", words.split(), regex) for words, regex in _PREFIXED),
        *(SecretRule("value", words.split(), regex, finds="value") for words, regex in _VALUES),
        *(SecretRule("prose", words.split(), regex, finds="word") for words, regex in _WORDS_IN_PROSE),
    ]
