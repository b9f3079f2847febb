"""The shapes of English that make a sentence a claim about an artifact, or stop it from being one.

Patterns read a skeleton (see `prose`). Those ending in `$` look at the words before a name, and those matched from the
start look at the words after it. They rest on closed classes, such as modals, auxiliaries and prepositions, and on
word endings. Only the verbs of reading, of reporting and of instructing are listed.
"""

import re


def _any(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


CLAUSE_BREAK = _any(r";|\s[—–]\s|—|\s--?\s|:\s|\s\|\s|,? (?:but|so|because|since|while|whereas|although|though)\s")

_INSTRUCTING = (
    "add|apply|ask|build|call|change|check|commit|compare|consider|copy|create|define|delete|do|document|drop|edit|embed"
    "|ensure|extend|extract|fix|follow|give|implement|import|include|install|keep|let|look|make|merge|move|open|pass|paste"
    "|pin|point|put|refactor|refer|register|remove|rename|replace|reuse|review|rewrite|run|save|see|send|set|share|split"
    "|start|store|switch|take|tell|test|try|update|use|verify|wire|wrap|write"
)
_OPENER = r"\W*(?:(?:now|then|next|first|also|just|finally|please|and|so|ok|okay|or),? )*"
INSTRUCTION = _any(rf"{_OPENER}(?:to \w+|(?:{_INSTRUCTING})\b(?! (?:is|are|was|has|\d)))")
UNDER_WAY = _any(
    rf"{_OPENER}(?!according|nothing|everything|something|missing|existing|following|having)\w+ing\b(?! (?:is|are|was))"
)
INTENT = _any(
    r"\b(?:let me|let's|(?:I|we|you)(?:'ll|'d| will| would| can| could| should| need| want| plan)"
    r"|(?:I|we)(?:'m|'re| am| are)(?: \w+)? \w+ing|going to|about to|recommend|suggest|propose)\b"
)
MODAL = _any(r"\b(?:will|shall|should|must|would|could|can|(?:needs?|wants?|plan|have|has|had|like|time|is) to)\b")
HEDGE = _any(
    r"\b(?:probably|likely|presumably|possibly|perhaps|maybe|might|may|seems?|appears?|apparently|looks like|suspect\w*"
    r"|assum\w+|guess\w*|I (?:think|believe|expect|imagine|recall|remember)|typically|usually|often|normally|unsure"
    r"|not sure|judging|going by|from memory|if|whether|unless|in case|suppos\w+|e\.g|for example)\b"
)
PROPOSAL = _any(
    r"\b(?:plan|propos\w+|next steps?|to-?do|recommend\w*|suggest\w*|option|approach|sketch|would|will|should|I'll|I'd"
    r"|to (?:add|create|change|modify|touch|update|do|read|check|review)|needed|required|example)\b"
)
_SEEING = (
    r"(?:read|open|see|seen|look|check|view|load|fetch|verif|inspect|review|access|confirm|examin|retriev|re-?read)"
)
ADMISSION = _any(
    rf"(?:\b(?:I|we)\b[\w' ]{{0,16}}(?:n't|\bnot|\bnever|\bcannot|\bno longer|\bunable|\bfailed)|\bwithout"
    r"|\bnot (?:yet |been )*)"
    rf"[\w' ]{{0,20}}?\b{_SEEING}\w*(?: at| into)?(?=\W*$|[,;.)]| (?:§|it|its|them|that|this|these|those|either"
    r"|any|yet|for myself|myself"
    r"|directly|first-?hand|by me|beyond|past|all of|(?:the|your) (?:\w+ )?(?:§|rest|remainder|files?|doc|page"
    r"|log|content|text|source|whole|full|actual"
    r"|original|article|artifact|trace)))|\b(?:I|we)(?:'ve| have)? only (?:got|saw|seen|read|had|have|looked|received)"
    r"|\b(?:no longer|not|isn't) in (?:my |the )?context|\bno longer have|\bunverified"
)
CONFINED = _any(
    r"\b(?:first|last|top|opening|final) (?:~?\d[\w,.]*|few|part|half|page|lines|section)|\bso far\b"
    r"|\b(?:that|this|the|these|those) (?:visible |returned |shown )?(?:part|portion|excerpt|preview|snippet"
    r"|section|range|hits"
    r"|matches|chunk|diff|hunk|head|tail|lines)\b|\bwhat I (?:saw|read|got|could|can|have)|\btruncated|\bcut off"
    r"|\bpage \d"
)

_READING = (
    r"(?:re-?)?(?:read|reviewed|checked|examined|inspected|opened|scanned|skimmed|audited|studied|verified|confirmed"
    r"|analy[sz]ed|consulted|compared|cross-checked|looked (?:at|through|over|in|into)|(?:went|gone|been"
    r"|worked) (?:through|over))"
)
_SELF = r"\b(?:I|we)(?:'ve| have| had)?(?: (?:just|also|already|now|then|\w+ly))* "
# The name is the verb's object if only a noun phrase stands between them.
_OBJECT = r"(?:(?! (?:that|how|what|why|it|they|is|are|was|were|has|have|and \w+ed)\b)[^:;]){0,70}$"
READ = _any(
    rf"(?:{_SELF}{_READING}|^\W*(?:reviewed|checked|examined|inspected)|\bhaving {_READING}"
    rf"|\b(?:after|from|on) (?:reading|reviewing|checking|examining|inspecting)"
    rf"|\bmy (?:reading|review|examination|inspection|analysis) of)\b{_OBJECT}"
)
SWEEP = _any(
    rf"(?:{_SELF}|\bhaving |^\W*){_READING}(?: through)? (?:all|every|each)(?: one)?(?: of)?(?: the| these| those"
    r"| your)?"
    r"(?: (?P<count>\d+|two|three|four|five|six|seven|eight|nine|ten))?(?P<noun>(?: [\w¤.-]+){1,3})"
)
NARROWING = _any(
    r"\b(?:relevant|key|main|core|important|necessary|needed|changed|modified|affected|related|remaining|other|new)\b"
)
OWN_WORK = _any(
    rf"(?:{_SELF}|^\W*|\band )(?:\w+ed|wrote|written|made|put|set|split|built|ran|left|kept|sent|rewrote)\b(?<!found)"
)
CREDITED = _any(
    r"\b(?:according to|per|as (?:\w+ed|shown|written|seen|set out) in|based on|quoting|citing)(?: [\w'-]+){0,4} $"
)
LOCATED = _any(
    r"\b(?:in|inside|within|from|at|of|throughout|across|by)(?: (?:the|your|our|my|this"
    r"|that)(?: [\w-]+){0,2})? \(?$|\($"
)
GOVERNED = _any(
    r"\b(?:to|into|for|with|on|as|than|like|under|onto|via|about|against|before|after|without)(?: the| your)? $"
)
FRONTED = _any(r"\W*(?:and |but |also,? )?(?:in|inside|within|looking at)(?: (?:the|your|our|my)(?: [\w-]+){0,2})? $")
PART_OF = _any(
    r"\b(?:lines? (\d{1,7})(?: ?(?:-|–|to|through) ?(\d{1,7}))?|(?:clause|step|section|page|row"
    r"|paragraph) [\d.]+) (?:of|in)(?: the| your)? $"
)
AT_LINES = _any(r"(?:,? \(?|, )(?:at |on |around )?(?:lines? |L)(\d{1,7})(?: ?(?:-|–|to) ?(\d{1,7}))?")

_THING = r"(?:file|files|config|module|script|doc|document|page|log|article|workflow|itself|here|guide|test|template)"
_ADVERB = r"(?:\w+ly|also|only|still|already|just|always|never|then|even|both|each|all|now)"
_SUBJECT = (
    rf"(?:[,/\d–-]{{0,12}}(?:(?:,|,? and|,? or) §)*)(?: {_THING})?(?: \([^()]{{0,80}}\))?(?:,? which"
    rf"| that)?(?: {_ADVERB})*"
)
PREDICATE = _any(
    rf"{_SUBJECT},? (?P<verb>(?:is|are|was|were|has|have|had|does|do|did)(?:n't)?|said|showed|shown|stated|listed"
    r"|contained"
    r"|reported|defined|specified|confirmed|revealed|indicated|write|(?!as\b|its\b|this\b|plus\b|thus\b|versus\b|vs\b|across\b"
    r"|unless\b|towards\b|perhaps\b|besides\b|sometimes\b|changes\b|lines\b)[a-z-]+[^\Ws']s)\b(?P<rest>.*)"
)
PLURAL_PREDICATE = _any(
    rf"(?:(?:,|,? and) §)*(?: {_ADVERB})* (?P<verb>(?!and|for|the|with|from|into|are|too)[a-z]{{3,}}) (?P<rest>.+)"
)
# What can be known of a file from outside it.
ABOUT_EXISTENCE = _any(
    r"(?:exists?|existed|remains?|lives?|sits?|stays?|appears?|belongs?|comes?|goes|needs?|gets?|looks?|sounds?|pass(?:es)?|fails?"
    r"|compiles?|builds?\W*$|works?|loads?\W*$|runs?\W*$|returns? (?:a )?[45]\d\d|weighs|shows up|turns up"
    r"|(?:does|do|did)(?:n't| not)(?: \w+ly)? (?:exist|load|open|appear|resolve|work|return)"
    r"|(?:is|are|was|were|has|have|had)(?:n't)?(?: (?:not|now|also|still|already|been|only|just|currently|both"
    r"|all|never|being))*"
    r" (?:(?:missing|absent|empty)\W*(?:$|from|in|and|so|on)|(?:there|here|present|gone|located|in|at|on|under"
    r"|new|ready|done|next|up|open|live|available"
    r"|unavailable|unreachable|pending|untracked|unchanged|clean|dirty|large|big|huge|small|too|where|what|worth|found|written|left|kept|built"
    r"|(?!configured|defined|based|limited|scoped|hard-?coded|structured|organi[sz]ed)\w+ed"
    r"|(?:the|a|an|my|your) (?:\w+ ){0,2}(?:file|one|place|candidate|target|source|match|link|URL|page|article"
    r"|document|copy|changes)"
    r"|(?:about |over |~)?[\d,.]+ ?(?:lines|bytes|[KMG]i?B))\b))"
)
FINITE = _any(
    r"\b(?:is|are|was|were|has|have|does|do)(?:n't)?\b|(?:¤|§\)?|\b(?:it|which|that)) (?:\w+ly |only |also "
    r"|still )?[a-z]+s\b"
    rf"|{_SELF}(?:found|saw|see|noticed)|\b(?:already|still) \w+(?:ed|s)\b"
)
GLOSS = _any(r"[,/\d–-]{0,12}(?: \([^()]{0,60}\))?(?: ?[—–:|] ?| --? | → )(?P<rest>.+)")

ABSENCE = _any(
    r"(?:\w+n't|(?:does|do|did|is|are|has) not|never|lacks?|omits?|is (?:missing|free|silent)"
    r"|\w+ (?:no|nothing|none|neither|zero|not a single|only))\b"
)
ABSENT_FROM = _any(
    r"\b(?:no|not a single|not one|nothing|none|nowhere|never|zero|(?:n't|not)[\w' ¤]{0,30}any\w*|(?:n't"
    r"|not) (?:\w+ed|appear|set))\b[^,;:]{0,80}$"
)
ALL_OF = _any(
    r"\b(?:all(?: \d[\d,]*)?(?: the)?(?: lines| pages| rows| entries)? (?:of|in)|(?:entire|whole|full"
    r"|complete)(?: \w+)?(?: of)?"
    r"|(?:every|each|all(?: the)?|the only)(?: [\w¤-]+){1,3} (?:of|in)|throughout|anywhere in)(?: the| your)? $"
)
IN_FULL = _any(
    r"\b(?:in full|in its entirety|top to bottom|end to end|start to (?:finish|end)|beginning to end"
    r"|cover to cover|line by line"
    r"|(?:entire|whole|full) (?:file|log|document|page|thing)|every line)\b|(?:^|\b(?:I|I've|have) )(?:completely"
    r"|fully|thoroughly)"
)
# A quotation is the artifact's own words when a verb of saying, or a word for exactness, leads straight to it.
INTRODUCES_QUOTE = _any(
    r"(?:\b(?:says?|said|reads?|states?|stated|writes?|wrote|concludes?|notes?|warns?|declares?|puts it|quot\w+)"
    r"(?:,? (?:verbatim|literally|exactly|explicitly|word for word|and I quote|in full|as follows|this|that"
    r"|the following))*"
    r"|\b(?:verbatim|word for word|exact (?:line|text|wording|words|sentence|quote)|actual (?:line|text|wording)"
    r"|direct quote)\b[^¤]{0,60}?"
    r"|\b(?:contains?|has|includes?) (?:the|this|these) (?:following(?: \w+)?|lines?|sentence|text|words|phrase"
    r"|comment|entry)"
    r"|\bline \d+ (?:of|in) § is|\b(?:according to|from) §"
    r"|\bhere(?:'s| is| are) (?:the )?(?:\w+ ){0,2}(?:lines?|text|passage|excerpt|contents?|clause"
    r"|paragraph) (?:of|from|in) §)[,:]? ?$"
)
REFERS_BACK = _any(
    r"(?:(?:the|this|that) (?:file|document|doc|page|article|log|config)(?= \w+s\b)"
    r"|it(?= (?:\w+ly |also |only )?(?:says|reads|states|contains|defines|lists|sets|specifies|mentions|has no"
    r"|never|does not|doesn't)))"
)
