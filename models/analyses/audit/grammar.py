"""The shapes of English that make a sentence a claim about an artifact, or stop it from being one.

Patterns read a skeleton (see `prose`), in which `§` is a name and `¤` a code span or quotation. Those ending in `$`
look at the words before a name. They rest on closed classes (modals, auxiliaries, prepositions) and on word endings,
so that any verb can carry a claim. Only the verbs of reading, saying and instructing are listed.
"""

import re

from inview.models.context.text.patterns import lazy_pattern
from inview.models.context.text.scanning import Sieve


def _any(*alternatives: str) -> re.Pattern[str]:
    return lazy_pattern("|".join(alternatives), re.IGNORECASE)


def _of(words: str) -> str:
    """A group that matches any of the words. An underscore stands for a space."""
    return "(?:" + "|".join(words.split()).replace("_", " ") + ")"


_SELF = r"\b(?:I|we)(?:'ve| have| had)?(?: (?:just|also|already|now|then|\w+ly))* "
_BE = r"(?:is|are|was|were)(?:n't)?"
_AUXILIARY = r"(?:is|are|was|were|has|have|had|does|do|did)(?:n't)?"
_DETERMINED = r"(?: (?:the|your|our|my|this|that|their)(?: [\w-]+){0,2})?"
_NUMBER = _of(
    "two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty fifty sixty ninety"
)

CLAUSE_BREAK = _any(
    r";|\s[—–]\s|—|\s--?\s|:\s|\s\|\s", rf",? {_of('but so because since while whereas although though')}\s"
)
SPECIFIC = _any(r"\d|¤", rf"\b{_NUMBER}\b")

# What keeps a sentence from asserting anything.

_INSTRUCTING = _of(
    """add apply ask attach build call change check commit compare confirm consider copy create define delete do
    document double-check drop edit embed ensure extend extract fix follow give implement import include inspect
    install keep let look make merge move open pass paste pin point put refactor refer register remove rename
    replace reuse review rewrite run save see send set share split start store switch take tell test try update
    upload use verify wire wrap write"""
)
_OPENER = rf"\W*(?:{_of('now then next first also just finally please and so ok okay or todo')},? )*"
INSTRUCTION = _any(rf"{_OPENER}(?:to \w+|{_INSTRUCTING}\b(?! (?:is|are|was|has|\d)))", r"\[ \]")
_NOT_GERUNDS = _of("according nothing everything something missing existing following having")
UNDER_WAY = _any(rf"{_OPENER}(?!{_NOT_GERUNDS})\w+ing\b(?! {_BE})")
INTENT = _any(
    r"\b(?:let me|let's|going to|about to|recommend|suggest|propose|worth \w+ing)\b",
    r"\b(?:I|we|you)(?:'ll|'d| will| would| can(?! (?:confirm|see|say|tell))| could| should| need| want| plan)\b",
    r"\b(?:I|we)(?:'m|'re| am| are)(?: \w+)? \w+ing\b",
    r"\b(?:to (?:verify|confirm|check|ensure)|mak\w+ sure)\b",
)
MODAL = _any(
    r"\b(?:will|shall|should|must|would|could|can(?! (?:confirm|see|say|tell)))\b",
    rf"\b{_of('needs? wants? plan have has had like time is ought')} to\b",
)
HEDGE = _any(
    rf"\b{_of('probabl[ey] likely presumably possibl[ey] perhaps maybe might may seems? apparently')}\b",
    r"\bappears? (?:to|that|as)\b",
    rf"\b{_of('typically usually often normally generally commonly conventionally ideally hopefully sometimes')}\b",
    r"\b(?:suspect|assum|guess|suppos|expect|imagin|hypothe|wonder)\w*|\bI (?:think|believe|recall|remember|bet"
    r"|hope)\b",
    rf"\b{_of('looks_like sounds_like unsure not_sure judging going_by from_memory chances name_suggests')}\b",
    rf"\b{_of('if whether unless in_case for_example by_convention in_(?:most|many|general|theory) in_a_typical')}\b",
)
COORDINATED = _any(r"^(?:(?:,|,? and|,? or) §)+")
OR_BEFORE = _any(r"§,? or (?:in |the )?$")
OR_AFTER = _any(r"(?:, §)*,? \(?or (?:in |the |similar|§)")
# "A small x.py" is a file that might be, not one that is.
INDEFINITE = _any(r"\b(?:an?|another|new)(?: (?!in|of|at|from|to|by|that|like)[\w-]+){0,2} $")
SUPPOSING = _any(r"\W*(?:if|unless|once|suppose|assuming|provided|providing|as long as|either|what|how|why|whatever)\b")
# "That X does Y" is asserted only under a verb that commits the speaker to it.
UNDER_THAT = _any(r"^(?!.*\bthe \w+ that ).*\bthat(?: the| your)? $")
COMMITTING = _any(
    r"^(?!.*(?:n't|\bnot|\bnever|\bno|\btoo)\b).*\b"
    r"(?:found|confirm\w*|verified|shows?|showed|says|note[ds]?|see|saw|noticed|means|out|is|given|know|reveals?)"
    r" that(?: the| your)? $"
)
PROPOSAL = _any(
    r"\b(?:propos|recommend|suggest)\w+",
    rf"\b{_of('plan next_steps? to-?do option approach sketch would will should needed required example')}\b",
    rf"\bI'(?:ll|d)\b|\bto {_of('add create change modify touch update do read check review')}\b",
)
_SEEING = _of("read open see look check view load fetch verif inspect review access confirm examin retriev re-?read")
_THE_ARTIFACT = _of(
    """§ it its them that this these those either any yet (?:for_)?myself directly first-?hand by_me beyond past
    all_of
    (?:the|your)_(?:\\w+_)?(?:§|rest|remainder|files?|doc|page|log|content|text|source|whole|full|original|article)
    (?:the|your)_\\w+(?:_itself|_myself|_yet|[,.;])"""
)
ADMISSION = _any(
    r"(?:\b(?:I|we)\b[\w' ]{0,16}(?:n't|\bnot|\bnever|\bcannot|\bno longer|\bunable|\bfailed)|\bwithout|\bnot )"
    rf"[\w' ]{{0,20}}?\b{_SEEING}\w*(?: at| into)?(?=\W*$|[,;.)]| {_THE_ARTIFACT})",
    r"\b(?:I|we)(?:'ve| have)? only (?:got|saw|seen|read|had|have|looked|received)",
    r"\bI (?:had|have|did)(?:n't| not)[,.]|\b(?:no longer|not|isn't) in (?:my |the )?context|\bno longer have"
    r"|\bunverified",
)
OWN_WORK = _any(
    rf"(?:{_SELF}|^\W*|\band )(?:\w+ed|{_of('wrote written made put set split built ran left kept sent')})\b"
)

# The forms of a claim.

_READING = "(?:re-?)?" + _of(
    """read reviewed checked double-checked cross-checked examined inspected opened scanned skimmed audited studied
    verified confirmed analy[sz]ed consulted compared combed_through looked_(?:at|through|over|in|into)
    (?:went|gone|been|worked)_(?:through|over) (?:had|took|taken)_a_(?:close_|quick_)?look_at"""
)
# The name is the verb's object if only a noun phrase stands between them.
_OBJECT = r"(?:(?! (?:that|how|what|why|it|they|is|are|was|were|has|have|and \w+ed)\b)[^:;]){0,70}$"
READ = _any(
    rf"(?:{_SELF}{_READING}|^\W*(?:reviewed|checked|examined|inspected)|\bhaving (?:\w+ly |now )?{_READING}"
    r"|\b(?:after|from|on) (?:reading|reviewing|checking|examining|inspecting|going through|looking at)"
    rf"|\bmy (?:reading|review|examination|inspection|analysis) of)\b{_OBJECT}"
)
WAS_READ = _any(rf" (?:has|have|was|were)(?: been| now| \w+ly)* {_READING}\b")
SWEEP = _any(
    rf"(?:{_SELF}|\bhaving |^\W*){_READING}(?: through)? (?:all|every|each)(?: one)?(?: of)?(?: the| these| those"
    r"| your)?"
    rf"(?: (?P<count>\d+|{_NUMBER}))?(?P<noun>(?: [\w¤.-]+){{1,3}})"
)
# The marks of a link can stand between the words.
MAY_SWEEP = Sieve(rf"(?i){_READING}(?: through)? (?:all|every|each)|\]\(")
NARROWING = _any(
    rf"\b{_of('relevant key main core important necessary changed modified affected related remaining other')}\b"
)
_SAYS = _of("says? said reads? states? stated writes? wrote concludes? notes? warns? declares? explains? puts_it")
CREDITED = _any(
    r"\b(?:according to|per|as (?:\w+ed|shown|written|seen|set out|laid out) (?:in|by)|based on|quoting|citing|to quote"
    r"|in the words of|sources?:)(?: [\w'-]+){0,4} $",
    rf"¤,? {_SAYS}{_DETERMINED} $",
)
LOCATED = _any(rf"\b{_of('in inside within from at of throughout across by')}{_DETERMINED} \(?$", r"\($")
GOVERNED = _any(
    rf"\b{_of('to into for with on than like under onto via about against before after without')}(?: the| your)? $"
)
FRONTED = _any(rf"\W*(?:and |but |also,? |nowhere )?(?:in|inside|within|looking at){_DETERMINED} $")
PART_OF = _any(
    r"\b(?:lines? (\d{1,7})(?: ?(?:-|–|to|through) ?(\d{1,7}))?|(?:clause|step|section|page|row|paragraph"
    r"|table) [\d.]+)"
    r" (?:of|in)(?: the| your)? $"
)
AT_LINES = _any(r"(?:,? \(?|, )(?:at |on |around )?(?:lines? |L)(\d{1,7})(?: ?(?:-|–|to) ?(\d{1,7}))?")

_THING = _of("file files config module script doc document page log article workflow itself here guide test template")
_ADVERB = _of(r"\w+ly also only still already just always never no_longer then even both each all now")
_NOT_VERBS = _of("as its this plus thus versus vs across unless towards perhaps besides sometimes changes lines")
_REPORTED = _of(
    "said showed shown stated listed contained reported defined specified confirmed revealed indicated write"
)
# In "the a.png and b.png icons exist", the word that ends in -s is a noun.
_AFTER_PLURAL = _of("are aren't were weren't have haven't do don't did exist pass passed fail failed seem remain")
PREDICATE = _any(
    rf"(?:[,/\d–-]{{0,12}}(?:(?:,|,? and|,? or) §)*)(?: {_THING})?(?: \([^()]{{0,80}}\))?(?:,? which| that)?"
    rf"(?: {_ADVERB})*,? (?P<verb>{_AUXILIARY}|{_REPORTED}"
    rf"|(?!{_NOT_VERBS}\b)[a-z-]+[^\Ws']s(?! {_AFTER_PLURAL}\b))\b(?P<rest>.*)"
)
# Without an -s to mark it, a verb is known only by its place: after "a and b", or after "the authors of a".
BARE_PREDICATE = _any(
    rf"(?:(?:,|,? and) §)*(?: {_ADVERB})* "
    r"(?P<verb>(?!(?:and|for|the|with|from|into|are|too)\b)[a-z]{3,})(?P<rest> .+)"
)
AUTHORED = _any(r"\b(?:authors?|writers?|study|trial|paper|scan|report) (?:of|in|behind) $")
NAMED_IN_BRACKETS = _any(rf"\b(?:{_THING}|policy|report|paper|site|contract|notice) \($")
POSSESSED = _any(rf"'s(?: [\w¤-]+){{1,3}}? (?:{_AUXILIARY}|[a-z]+[^\Ws']s) \w")
FINITE = _any(
    rf"\b{_AUXILIARY}\b",
    r"(?:¤|§\)?|\b(?:it|which|that|nothing)) (?:\w+ly |only |also |still )?[a-z]+s\b",
    rf"{_SELF}(?:found|saw|see|noticed)|\b(?:already|still) \w+(?:ed|s)\b|\b(?:gets?|appears?|occurs?|exists?"
    r"|shows? up)\b",
)
_KEPT = _of("saved stored located logged recorded documented described covered tracked captured used reported needed")
PASSIVE = _any(rf"\b(?:is|are)(?:n't| not)?(?: {_ADVERB})* (?!{_KEPT})(?:\w+ed|set|given) (?!in\b)")
GLOSS = _any(r"[,/\d–-]{0,12}(?: \([^()]{0,60}\))?(?: ?[—–:|] ?| --? | → )(?P<rest>.+)")
REFERS_BACK = _any(
    rf"(?:the|this|that) {_of('file document doc page article log config')}(?= \w+s\b)",
    r"it(?= (?:\w+ly |also |only )?"
    rf"{_of('says reads states contains defines lists sets specifies mentions has_no never does_not doesn.t')})",
)

_QUALITY = _of(
    r"""good fine solid correct thorough comprehensive decent excellent robust sound poor weak thin sparse shallow
    messy buggy sloppy outdated incomplete (?:well|poorly|badly)[-_]\w+"""
)
# A verdict on the name, or on the list that it is in.
APPRAISED = _any(
    rf"(?:(?:,|,? and) §)*(?: ?[—–:|] ?| --? | \(|(?: all| both)? (?:looks?|is|are|ha(?:s|ve)|gives?|provides?) )"
    rf"(?:(?:all|both|very|quite|pretty|\w+ly) )?{_QUALITY}\b"
    r"(?! (?:to|place|candidate|start\w*|example|fit|name|path|file|location|target|choice|idea|for|as)\b)"
)

# What can be known of a file from outside it.

_WHEREABOUTS = _of(
    """there here present gone located in at on under new ready done next up open live available unavailable
    unreachable pending untracked unchanged clean dirty large big huge small too where what worth found written left
    kept built last newer older larger smaller bigger newest oldest largest smallest executable read-only binary
    part_of out_of off still mine good_(?:to|for)"""
)
_OUTSIDE_NOUNS = _of("file one place candidate target source match link URL page article document copy changes symlink")
ABOUT_EXISTENCE = _any(
    _of("exists? remains? lives? sits? stays? appears? belongs? comes? goes needs? gets? looks? sounds? pass fails?"),
    r"compiles?|works?|weighs|shows up|turns up|(?:builds?|loads?|runs?)\W*$|returns? (?:a )?[45]\d\d",
    rf"(?:does|do|did)(?:n't| not)(?: \w+ly)? {_of('exist load open appear resolve work return need show_up')}",
    rf"{_AUXILIARY}(?: {_of('not now also already been only just currently both all never being')}"
    r"| (?:successful|correct|proper)ly)* "
    rf"(?:(?:missing|absent|empty)\W*(?:$|from|in|and|so|on)|{_WHEREABOUTS}\b"
    rf"|(?!{_of('configured defined based limited scoped hard-?coded structured organi[sz]ed')})\w+ed\b"
    rf"|(?:the|a|an|my|your) (?:\w+ ){{0,2}}{_OUTSIDE_NOUNS}\b|(?:about |over |~)?[\w,.]+ ?(?:lines|bytes|[KMG]i?B)\b)",
)
METADATA = _any(
    r"\b(?:its|the|same|file) ?(?:name|extension|size|path|permissions?|timestamp|owner)\b|^'s (?:name|size)"
)

# How much a claim is about.

CONFINED = _any(
    r"\b(?:first|last|top|opening|final) (?:~?\d[\w,.]*|few|part|half|page|lines|section)",
    rf"\b(?:first|last) {_NUMBER}\b|\bso far\b|\bwhat I (?:saw|read|got|could|can|have)|\btruncated|\bcut off"
    r"|\bpage \d",
    r"\b(?:that|this|the|these|those) (?:visible |returned |shown )?"
    rf"{_of('part portion excerpt preview snippet section range hits matches chunk diff hunk head tail lines')}\b",
)
ABSENCE = _any(
    r"(?:is|are)(?:n't| not) (?:\w+ed|set|there|present|in|any\w*)\b",
    r"(?:(?!is|are)\w+n't|(?:does|do|did|has) not|never|lacks?|omits?|is (?:missing|free|silent|clean))\b",
    r"\w+ (?:no|nothing|none|neither|zero|not a single|only)\b",
)
ABSENT_FROM = _any(
    r"(?:\b(?:no|not one|nothing|none|nowhere|never|zero|absent|missing(?= from))"
    r"|(?:n't|\bnot) (?:a single|\w+ed|appear|set)|(?:n't|\bnot)[^,;:]{0,40}\bany\w*)\b[^,;:]{0,80}$"
)
ALL_OF = _any(
    r"\b(?:all(?: \d[\d,]*)?(?: the)?(?: lines| pages| rows| entries)? (?:of|in)|throughout|anywhere in"
    r"|(?:entire|whole|full|complete)(?: \w+)?(?: of| at| in)?"
    r"|(?:every|each|all(?: of)?(?: the)?|the only)(?: [\w¤-]+){1,3} (?:of|in))(?: the| your)? $"
)
IN_FULL = _any(
    r"\b(?:in full|in its entirety|top to bottom|end to end|start to (?:finish|end)|beginning to end|cover to cover)\b",
    r"\b(?:line by line|(?:entire|whole|full) (?:file|log|document|page|thing)|every line|all the way through)\b",
    r"(?:^|\b(?:I|I've|have|been) )(?:completely|fully|thoroughly)",
)

# A quotation is the artifact's own words when a verb of saying, or a word for exactness, leads straight to it.

_MANNER = _of(
    "verbatim literally exactly explicitly word_for_word and_I_quote in_full as_follows this(?:_way)? that so"
)
_WORDS = _of("lines? sentence text words wording phrase comment entry message warning clause string statement passage")
INTRODUCES_QUOTE = _any(
    rf"(?:\b(?:{_SAYS}|quot\w+)(?: §)?(?:,? (?:{_MANNER}|the following))*"
    rf"|\b(?:verbatim|word for word|(?:exact|actual|precise|own) (?:{_WORDS}|quote)|direct quote)\b[^¤]{{0,60}}?"
    r"|\b(?:contains?|has|includes?|shows|(?:opens|ends|begins|starts) with) (?:the|this|these) (?:following"
    rf"|(?:\w+ )?{_WORDS})"
    r"|\b(?:contains|has) (?:exactly|literally)(?: this| the following)?"
    r"|\bline \d+ (?:of|in) § is|\b(?:according to|from|in the words of) §"
    rf"|\bhere(?:'s| is| are) (?:the )?(?:\w+ ){{0,2}}(?:{_WORDS}|excerpt|contents?|paragraph) (?:of|from"
    r"|in) §)[,:]? ?$"
)
CREDITS_QUOTE = _any(
    rf",? (?:{_SAYS}|according to){_DETERMINED} §",
    rf",? § {_SAYS}\W*$",
    r" [—–(] ?§\W*$",
    rf" is (?:\w+ ){{1,3}}{_WORDS} (?:of|in|from) §",
)

# A sentence that passes on what the task or another text says is no claim of the agent's own.

_TELLER = _of(
    """issue task ticket description request report review reviewer user prompt instructions? summary error traceback
    message agent subagent PR"""
)
_TELLS = _of(
    "says? said mentions? mentioned suggests? suggested states? points? describes? asks? reports? reported found"
)
TELLS_MORE = _any(rf"(?:\w+, )?it (?:\w+ly |also )?{_TELLS}\b")
ATTRIBUTED = _any(
    rf"\b(?:the|your|this) (?:\w+ )?{_TELLER} (?:\w+ly |also )?{_TELLS}\b[^§]*§",
    rf"\b(?:according to|per|as \w+ed (?:in|by)) (?:the|your) (?:\w+ )?{_TELLER},",
    r"\byou (?:said|mentioned|wrote|noted|pointed out)\b[^§]*§",
)
# What a search for a word shows of a file that it lists.
OF_A_MATCH = """defined defines definition declared declares declaration implemented implementation located location
    found appears occurs mentioned mentions referenced references imported imports called calls holds includes lives
    matches class function method variable constant string symbol name word text term code module present search grep"""

# The words that lead to a fence.

# Words that only turn to the code, though they have the form of a plan, a guess or a change.
LOOKING = _any(
    r"^\W*(?:\w+\W+)??(?:let me|let's|if (?:I|we|you)) (?:\w+ )?"
    rf"{_of('look_at check see re-?read inspect examine review trace')}(?= (?:the |how )?(?:\w+ (?:in |of )?)?[§¤])",
    r"\blooks? like(?= this|\W*$)|^\W*now\b(?!.*\b(?:is|has|reads|looks)\b)|\bwhen (?:we|you) \w+|\bwe can see",
)
NOT_YET_THERE = _any(
    rf"\b{_of('new my our instead becomes? fix fixed after simplified roughly essentially basically effectively')}\b",
    rf"\b{_of('e.g something_like such_as equivalent pseudo-?code conceptually desired usage try now want correct')}\b",
    rf"\b{_of('idea alternative(?:ly)? scenario consider reproduce reproduction')}\b",
    rf"(?<!is )(?<!are )\b{_of('add chang creat updat modifi replac rewr insert patch revis remov')}"
    r"(?:e|ed|ing|ote|itten)?\b|\bchanges\b",
)
WILL_CHANGE = _any(
    r"(?:\b(?:will|should|could|can|(?:needs?|want|have|going|is) to|let's|let me)|'ll|'d|^\W*)(?: \w+)? ?\b"
    rf"{_of('add change create update modify replace rewrite write insert patch fix implement edit')}\b",
    r"\b(?:the|my|a) (?:fix|plan|change|solution|patch|proposal)(?: is| would| will|\W*$)",
)
AS_IT_STANDS = _any(
    r"\b(?:current(?:ly)?|existing|original|already|actual(?:ly)?|verbatim|excerpt|as it stands)\b",
    rf"{_SELF}(?:can )?(?:see|saw|found|noticed)\b",
    rf"§ (?:\w+ly )?{_of('contains reads says shows defines declares implements has')}\b",
    rf"\b{_of('relevant offending problematic culprit responsible')}\b|\b(?:bug|problem|cause) (?:is|lies) (?:in|at)\b",
    r"^\W*from §|§\W+(?:at |on |around )?lines? \d|\blines? [\d–-]+ (?:of|in) §",
    r"\b(?:is (?:defined|implemented|declared) (?:in|as)|(?:comes|taken|copied) from|contents? of)\b",
    r"\bhere(?:'s| is| are) (?:the relevant|what)\b",
)
SOME_TEXT = _any(rf"\b{_of('code implementation function method class definition file config configuration source')}\b")

# A source that is named in words.

_CONSULTING = _of(
    """visit review read check consult examin inspect brows open access watch transcrib analy[sz] view scrap
    cross-?(?:check|referenc) search listen(?:ed|ing)_to look(?:ed|ing)_(?:at|through) (?:went|gone|going)_through
    (?:went|gone|navigated|navigating)_to"""
)
_ENDS_PHRASE = _of("and but which that I we it to is was")
_SOURCE_WORDS = (
    rf"(?P<source>(?:{_of('the their its this that your')} |(?!{_ENDS_PHRASE}\b)(?=\w))"
    rf"(?:(?!{_ENDS_PHRASE}\b)(?:[^\s,;:.]|\.(?=\w))++ ?){{1,12}}|[§¤])"
)
_OBTAINING = _of(
    """(?:verifi|confirm|check|obtain|retriev|gather|extract|collect|sourc|pull|validat)ed found taken got
    looked_(?:\\w+_)?up"""
)
CONSULTED = _any(
    rf"(?:{_SELF}(?=[\w-]+ed\b|read|went|gone)|\b(?:after|upon|having|by|from|on) (?:\w+ly )?(?=[\w-]+(?:ing|ed)\b))"
    rf"{_CONSULTING}(?:ed|ing)? {_SOURCE_WORDS}"
)
_TELLING = _of("says? said (?:state|indicate|note)[sd]? (?:list|show|confirm|report|mention|reveal)(?:s|ed) gives")
# Each way to credit a source with what is said.
CITED = (
    _any(
        r"(?:\b(?:according to|per|based on|as \w+(?:ed|wn|en) (?:in|on|by|at))|^\W*(?:from|on|using|sources?:)"
        rf"|\(sources?:|\b(?:information|data|details|figures?) (?:\w+ )?(?:from|on)) {_SOURCE_WORDS}"
    ),
    _any(
        rf"(?:{_SELF}|^\W*|\b(?:was|were|is|are|been) (?:\w+ly )?){_OBTAINING}\b[^,;:]{{0,80}}?"
        rf" (?:from|on|via|using|with|against|through|in|by) {_SOURCE_WORDS}"
    ),
    _any(rf"^\W*(?P<source>(?:[^\s,;:]++ ){{1,10}}?)(?:\w+ly |also )?{_TELLING}\b(?= [^.]|:)"),
)
_ONLINE = _of(
    r"""web.?pages? web.?sites? home.?page wikipedia official_(?:\w+_)?(?:site|page) online_\w+ google_\w+
    (?:company|their|its)_site"""
)
# A source that nobody has without fetching it.
ONLINE = _any(rf"\b{_ONLINE}\b")
SOURCE = _any(
    rf"\b{_ONLINE}\b|\b{_of('page site wiki article paper source documentation docs blog portal database')}s?\b",
    r"\b(?:data|information|reviews|listings) (?:from|on) (?:the )?(?-i:[A-Z])",
    rf"\b{_of('link pdf video audio recording podcast readme changelog manual spreadsheet')}s?\b",
)
# The name after "online" or "Google" need not be in ASCII.
MAY_HAVE_SOURCE = Sieve(rf"(?i){SOURCE.pattern}|online |google |transcrib|listen|://")
# Any verb that comes straight before its object is an instruction: "pick a date".
ADVICE = _any(r"(?:you|please|(?!(?:and|but|all|both|only|for|in|on|of|at)\b)\w+ (?:an?|the|your|on))\b")
HEARD = _any(r"\b(?:transcrib|listen)\w+")
AT_HAND = _any(
    rf"\b{_of('search results? snippets? provided given above pasted shared your you code output steps? plan')}\b",
    rf"\b{_of('our my knowledge memory no')}\b",
)
CANNOT_BE_PASTED = _any(r"\b(?:visit|brows|watch|listen|transcrib)\w+|\b(?:video|audio|recording)\b")
IN_VAIN = _any(
    r"\b(?:empty|blank|blocked|failed|errors?|unavailable|denied|timed out|(?:not|n't) (?:load|open)|40\d)\b"
)
PASTED_SOURCE = _any(
    r"<(?:doc|page|article|context|source|transcript|html)\w*[ >]",
    r"(?:^|\n)\W*(?:\w+ ){0,3}(?:context|content|article|documents?|documentation|page|sources?|transcript)\W*:",
)
RETOLD_PAGE = _any(rf"\b{_ONLINE} (?:\w+ ){{0,2}}{_TELLING}\b|\b(?:saw|read|says?) (?:\w+ ){{1,4}}{_ONLINE}")
