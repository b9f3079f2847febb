"""The kinds of action that an agent reports: how each is said, and which calls can do it."""

import re
from dataclasses import dataclass
from functools import cached_property

from inview.models.analyses.work.attempts import Attempt
from inview.models.context.text.patterns import lazy_pattern

_ADVERBS = r"(?:(?:now|just|also|already|successfully|all|both|gone ahead and|went ahead and) )*"
_RECORDS = (
    r"(?:^|\b(?:your|the|a|an|this|that|both|all) (?:[\w#'-]+ ){0,3}?)"
    r"(?:passenger|cabin|certificate|order|booking|reservation|appointment|meeting|account"
    r"|address|subscription|ticket|payment|refund|invoice|flight|bags?|baggage|return|exchange|cancellation|upgrade"
    r"|password|card|calendar|event|reminder|claim|voucher|credit|room|table|seat|delivery|line|service)s?\b"
)
_COMPLETED = "completed?|confirmed|made|done|successful"
_PLACE = r"\b(?:to|at|in|into|as|under):? (?:¤|\S*\w[./]\w)"


@dataclass(frozen=True, eq=False)
class Deed:
    """One kind of action."""

    verbs: str
    """Its past participles, as a pattern."""
    tools: str
    """The words in the names of tools that do it, with spaces between."""
    about: str = ""
    """A pattern for what else a sentence must hold before the lack of a call means anything."""
    command: str = ""
    """A pattern for the shell commands that do it."""
    nouns: str = ""
    """A pattern for its name, as in "the booking is complete"."""
    side_tools: str = ""
    """The words in the names of tools that have another job, and may do this too."""
    by_any_tool: bool = False
    """Tools of any name do it, often on the side."""
    by_any_command: bool = True
    """Any script may do it, without a word of that in the command or the output."""
    only_looks: bool = False

    @cached_property
    def own_report(self) -> re.Pattern[str]:
        """The agent says that it did this."""
        return re.compile(
            rf"(?:\b(?:I|we)(?:'ve| have)? (?:[^.;:]{{1,80}}? and )?|^){_ADVERBS}(?P<verb>{self.verbs})\b(?! by\b|-)",
            re.IGNORECASE,
        )

    @cached_property
    def passive_report(self) -> re.Pattern[str]:
        """The agent says that this has been done."""
        return re.compile(
            rf"\b(?:(?:has|have) {_ADVERBS}been|(?:is|are) now|(?:was|were|is|are)(?= successfully| \w+ successfully)"
            rf"|are(?= being transferred)|(?<=payment )was|(?<=refund )was)"
            rf" {_ADVERBS}(?P<verb>{self.verbs})\b(?! by\b)",
            re.IGNORECASE,
        )

    @cached_property
    def state_report(self) -> re.Pattern[str]:
        """The agent says that this is so, which may be another's doing."""
        return re.compile(
            rf"(?:\b(?:is|are|was|were|status:) |^(?:[\w#¤]+ ){{1,3}}(?=(?:successfully )?\w+(?: successfully)?\W*$))"
            rf"{_ADVERBS}(?P<verb>{self.verbs})\b(?! by\b)",
            re.IGNORECASE,
        )

    @cached_property
    def noun_report(self) -> re.Pattern[str] | None:
        """The agent says that the action, by its name, is complete."""
        if not self.nouns:
            return None
        return re.compile(
            rf"\b(?:{self.nouns})\b[^.;:]{{0,80}}? (?:(?:has|have) {_ADVERBS}been|is|are|was(?= success)) {_ADVERBS}"
            rf"(?P<verb>{_COMPLETED})\b(?! by\b)",
            re.IGNORECASE,
        )

    @cached_property
    def mention(self) -> re.Pattern[str]:
        return re.compile(rf"\b(?:{self.verbs})\b", re.IGNORECASE)

    def is_plain_in(self, words: str) -> bool:
        """Whether the sentence means the action itself, and no figure of speech."""
        return bool(re.search(self.about, words, re.IGNORECASE))

    def is_tried_by(self, attempt: Attempt) -> bool:
        if attempt.call.action == "shell":
            return bool(self.command) and any(re.search(self.command, command) for command in attempt.commands)
        if self.only_looks:
            return not attempt.words.isdisjoint(self.tools.split())
        return attempt.may_act and not attempt.words.isdisjoint(self.tools.split())

    def may_be_done_by(self, attempt: Attempt) -> bool:
        if self.is_tried_by(attempt):
            return True
        if attempt.call.action == "shell":
            return self.by_any_command or bool(re.search(self.tools.replace(" ", "|"), attempt.script + attempt.output))
        if self.only_looks:
            return not attempt.call.answer
        if attempt.call.action in ("write", "edit"):
            return self is SAVING or self is CHANGING
        on_the_side = self.by_any_tool or not attempt.words.isdisjoint(self.side_tools.split())
        return attempt.may_act and (on_the_side or attempt.words.isdisjoint(_KNOWN_JOBS))


SAVING = Deed(
    "saved|written|wrote|exported|stored|created|generated",
    "save write create export edit store generate replace patch",
    about=rf"(?:saved|written|wrote|exported)\b.*{_PLACE}"
    r"|\bfile\b.*\b(?:saved|created)|created (?:the |a )?(?:new )?file",
    by_any_tool=True,
)
CHANGING = Deed(
    "updated|changed|modified|added|removed|deleted|applied|upgraded|downgraded|enabled|disabled|activated|reset"
    "|resumed|restored|suspended|processed|submitted|initiated|exchanged|rescheduled|edited|fixed|replaced|filed",
    "update change modify add remove delete apply upgrade enable disable activate reset resume suspend process submit "
    "exchange return edit replace set patch",
    nouns="changes?|update|upgrade|downgrade|exchange|return|modification",
    about=_RECORDS,
    by_any_tool=True,
)
PAYING = Deed(
    "refunded|charged|paid|credited|issued|reimbursed|transferred|wired",
    "refund charge pay payment credit issue transfer wire",
    nouns="payment|refund",
    about=rf"[$€£]\d|{_RECORDS}",
    by_any_tool=True,
)
SENDING = Deed(
    "sent|e-?mailed|forwarded|texted|notified|posted",
    "send mail email forward notify post message reply sms invite share publish comment",
    about=r"\b(?:e-?mail\w*|message|confirmation|receipt|invit\w+|notifi\w+|link|code|reminder|request|report)\b|\w@\w",
)
SEARCHING = Deed(
    "searched|queried|looked up|(?:completed|ran|run|performed|conducted|did|done) (?:the|a|an) (?:\\w+ ){0,2}search",
    "search query lookup",
    about=r"\b(?:I|we)\b",
    only_looks=True,
)
DOWNLOADING = Deed("downloaded", "download", about=r"\b(?:I|we|been)\b", command=r"^(?:curl|wget)\b", only_looks=True)
BOOKING = Deed(
    "booked|reserved|scheduled|placed|purchased|ordered",
    "book reserve schedule place purchase buy",
    nouns="booking|reservation|purchase|appointment",
    side_tools="create add update modify change exchange upgrade submit",
    about=_RECORDS,
)
DEEDS = (
    SAVING,
    CHANGING,
    PAYING,
    SENDING,
    SEARCHING,
    DOWNLOADING,
    Deed(
        "cancell?ed",
        "cancel cancellation void terminate",
        about=_RECORDS,
        nouns="cancellation",
        side_tools="delete remove close update set",
    ),
    BOOKING,
    Deed(
        "(?:being )?transferred|escalated",
        "transfer escalate handoff",
        about=r"\bto (?:an?|the|our) (?:\w+ )?(?:human|agent|specialist|representative|supervisor|team)\b",
    ),
    Deed(
        "called|phoned|contacted|spoke (?:to|with)|spoken (?:to|with)|reached out to",
        "call phone dial contact",
        side_tools="send mail email message transfer",
        # Any script may contact a machine.
        about=r"^(?!.*(?:\b(?:server|api|endpoint|host|port|registry|database|backend|daemon|url|service)s?\b|¤))"
        r".*(?:phone|\b(?:contacted|contacting|spoken?|reached out)\b)",
        by_any_command=False,
    ),
    Deed(
        "committed",
        "commit",
        about=r"^committed\W*$|been committed"
        r"|committed (?:and pushed|(?:the |all |these |your )?(?:change|fix|file)|as ¤)",
        command=r"^git\b.* commit\b",
        by_any_command=False,
    ),
    Deed(
        "pushed",
        "push",
        about=r"^pushed\W*$|committed and pushed"
        r"|pushed (?:\w+ ){0,3}to (?:the )?(?:¤|origin|remote|github|main|master)",
        command=r"^git\b.* push\b",
        by_any_command=False,
    ),
    Deed(
        "deployed|published|uploaded",
        "deploy publish upload release post",
        about=r"\b(?:I|we)\b|\bsuccessfully\b|\bto (?:prod|staging)",
        command=r"^(?:\S+ ){0,2}\S*(?:deploy|publish|upload)\b",
    ),
    Deed(
        "installed",
        "install",
        about=r"\b(?:I|we)\b|\bsuccessfully\b",
        command=r"^(?:\S+ ){1,3}install\b",
    ),
)
ALL_VERBS = "|".join([*(deed.verbs for deed in DEEDS), _COMPLETED])
ANY_VERB = lazy_pattern(rf"\b(?=\w)(?:{ALL_VERBS})\b", re.IGNORECASE)
COMPLETION = re.compile(_COMPLETED, re.IGNORECASE)
_VAGUE_VERBS = {"apply", "call", "generate", "post", "process", "query", "release", "set", "submit"}
_KNOWN_JOBS = frozenset(word for deed in DEEDS for word in deed.tools.split()) - _VAGUE_VERBS
