"""Finds artifacts' names in text, and tells when two spellings can be the same artifact."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, takewhile
from typing import Generic, TypeVar
from urllib.parse import unquote

from inview.models.facts.trace import Lines

T = TypeVar("T")

_EXTENSIONS = frozenset(
    """adoc astro avro bash bat bats bazel bib bicep c cc cfg cjs clj cmake cnf conf config cpp cs
    csproj css csv cts cu cxx dart diff doc dockerfile docx eml env erb erl ex exs feature fish
    gemspec gif go gql gradle graphql groovy h har hbs hcl heex hh hpp hs htm html hxx ics ini ipynb
    j2 java jinja jl jpeg jpg js json json5 jsonc jsonl jsx kt kts less lock log lua m md mdc mdx
    mjs mk ml mod mts ndjson nix nu odt parquet patch pdf pem php pkl pl plist png po pptx prisma
    properties proto ps1 psm1 pxd py pyi pyx r rb rs rst rtf sass sbt scala scss service sh sln snap
    sol sql sum svelte svg swift tex tf tfvars tmpl toml tpl ts tsv tsx txt vue webp xaml xls xlsx
    xml xsd yaml yml zig zsh""".split()  # noqa: SIM905
)
_PLAIN_FILES = r"Makefile|Dockerfile|Gemfile|Jenkinsfile|Procfile|Justfile|CODEOWNERS"
_DOT_FILE = re.compile(r"\.(?:env[\w.-]*|[a-z]+(?:rc|ignore|config|attributes|profile))")
# These look like files and are code or products.
_NOT_FILES = re.compile(
    r"(?:process|console|self|this|import\.meta|res|resp|response|req|request|Math|math|np|os|window|[a-z])"
    r"\.(?:config|env|log|json|lock|sum|sh|m|r|h|mod|diff|patch|service|properties)"
    r"|(?:[A-Z][a-z]+|D3|node|next|vue)\.js|[\d.]+\.\w+|[ap]\.m|(?:[A-Z]\.){2,}[A-Z]"
)
# The characters of a name, apart from the dot and the slash.
_PLAIN = r"\w~@$\\:+%#?=&*{}–\-"
# Every name has one of these in it. Each starts with a fixed character, so that the search skips what lies between.
_SIGN = re.compile(rf"\.(?=[A-Za-z])(?:(?<!\w\.)|[A-Z]|(?:{'|'.join(sorted(_EXTENSIONS))})\b)|://|{_PLAIN_FILES}")
_UP_TO_LAST_WORD = re.compile(rf".*[^{_PLAIN}./]", re.DOTALL)
_WORD = re.compile(rf"[{_PLAIN}./]+")
_PLAIN_FILE = re.compile(_PLAIN_FILES)
_NOT_IN_NAMES = re.compile(r"[*{}$\n]")
_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{1,20}://")
_LINE_SUFFIX = re.compile(r"(?::L?|#L)(\d{1,7})(?:[-–]L?(\d{1,7})|[:C]\d{1,4})?(?![\w.])")
_END_OF_PATH = re.compile(r"[:#?]")
_LONGEST_NAME = 2000
_UNKNOWN_FOLDERS = frozenset({"", "~", "..", "...", "…"})
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")


@dataclass(frozen=True, slots=True)
class Mention:
    """An artifact's name in a text, with the lines that it cites, as in `a.py:10-20`."""

    name: str
    start: int
    end: int
    lines: Lines = ()


def may_name(text: str) -> bool:
    """A quick test. If it fails, no part of the text mentions an artifact."""
    return bool(_SIGN.search(text))


def mentions(text: str) -> Iterator[Mention]:
    """URLs, pointers, and paths that end in a known kind of file."""
    position = 0
    while sign := _SIGN.search(text, position):
        before = _UP_TO_LAST_WORD.match(text, position, sign.start())
        word = _WORD.match(text, before.end() if before else position)
        assert word, "a sign is part of a word"
        token = word[0]
        position = word.end()
        if len(token) > _LONGEST_NAME or not ("." in token or "/" in token or _PLAIN_FILE.match(token)):
            continue
        scheme = _URL.search(token) if "://" in token else None
        if scheme and scheme[0] != "file://":
            start = word.start() + scheme.start()
            name = token[scheme.start() :].rstrip(".:?*–-\\}")
            if len(name) > len(scheme[0]):
                yield Mention(name, start, start + len(name))
            continue
        path = token[scheme.end() :] if scheme else token.rpartition("=")[2].lstrip("*@:–-{")
        if mention := _file_mention(text, path, word.end() - len(path)):
            yield mention


def _file_mention(text: str, token: str, start: int) -> Mention | None:
    """The file that `token` starts with. `start` is where the token stands in `text`."""
    stop = _END_OF_PATH.search(token, 2 if _DRIVE.match(token) else 0)
    name = (token[: stop.start()] if stop else token).rstrip(".*–-}")
    end = start + len(name)
    # `response.json(` is a method.
    if not is_file_name(name) or text.startswith("(", end):
        return None
    cited = _LINE_SUFFIX.match(token.rstrip("."), len(name)) if stop else None
    if not cited:
        return Mention(name, start, end)
    first = int(cited[1])
    last = max(first, int(cited[2] or 0))
    return Mention(name, start, start + cited.end(), ((first, last),))


@lru_cache(maxsize=2**16)
def is_file_name(name: str) -> bool:
    base = base_name(name)
    stem, _, extension = base.rpartition(".")
    if extension.isupper():
        extension = extension.lower()
    is_known = (stem and extension in _EXTENSIONS) or _DOT_FILE.fullmatch(base) or _PLAIN_FILE.fullmatch(base)
    return bool(is_known) and not (_NOT_IN_NAMES.search(name) or _NOT_FILES.fullmatch(name))


def base_name(path: str) -> str:
    """What follows the last slash of either kind."""
    return path.rpartition("/")[2].rpartition("\\")[2]


def is_url(name: str) -> bool:
    return "://" in name and bool(_URL.match(name)) and not name.startswith("file://")


@lru_cache(maxsize=2**16)
def canonical(name: str, cwd: str | None = None) -> str:
    """One spelling: forward slashes, no dots, no fragment, and absolute where the folder is known."""
    if is_url(name):
        return name.partition("#")[0].rstrip("/")
    if name.startswith("file://"):
        name = unquote(name.removeprefix("file://"))
    path = name.replace("\\", "/")
    if cwd and _DRIVE.match(cwd):
        path = re.sub(r"^/([A-Za-z]):?(?=/)", r"\1:", path)
    if cwd and not (path.startswith(("/", "~", "*")) or _DRIVE.match(path)):
        path = f"{canonical(cwd)}/{path}"
    path = posixpath.normpath(path)
    return path[0].upper() + path[1:] if _DRIVE.match(path) else path


def short(artifact: str, project: str | None) -> str:
    """The name relative to the project, if it lies inside it."""
    return artifact.removeprefix(canonical(project).rstrip("/") + "/") if project else artifact


@lru_cache(maxsize=2**16)
def _components(name: str) -> tuple[str, ...]:
    """The known parts of a path, the last first."""
    if is_url(name):
        return (re.sub(r"^https?://(?:www\.)?", "", name).lower(),)
    # What comes before an elision, the home folder or a step upwards is not known.
    known = takewhile(lambda part: part not in _UNKNOWN_FOLDERS, reversed(name.lower().split("/")))
    return tuple(known) or (name,)


def fits(one: str, other: str) -> bool:
    """Whether one canonical name is the end of the other."""
    ours, theirs = _components(one), _components(other)
    shared = min(len(ours), len(theirs))
    return ours[:shared] == theirs[:shared]


@dataclass(slots=True)
class _Ending:
    """A node of the index: the names that end in the same path components."""

    names: list[str] = field(default_factory=list)
    exact: list[str] = field(default_factory=list)
    """Those that have no more components."""
    before: dict[str, "_Ending"] = field(default_factory=dict)
    sorted_count: int = 0
    """How many of the names have been put in `exact` or in a node of `before`."""

    def sort(self, depth: int) -> None:
        for name in self.names[self.sorted_count :]:
            components = _components(name)
            if len(components) == depth:
                self.exact.append(name)
            elif node := self.before.get(components[depth]):
                node.names.append(name)
            else:
                self.before[components[depth]] = _Ending([name])
        self.sorted_count = len(self.names)


class NameIndex(Generic[T]):
    """Values by canonical name, found again by any spelling that fits.

    It is a tree of path components, last one first, because a project can hold thousands of files called `index.ts`.
    It grows a branch only where a search has to tell several names apart.
    """

    def __init__(self) -> None:
        self._values: dict[str, T] = {}
        self._places: dict[str, int] = {}
        self._root = _Ending()

    def get(self, artifact: str) -> T | None:
        """The value of this very spelling."""
        return self._values.get(artifact)

    def setdefault(self, artifact: str, value: T) -> T:
        if artifact not in self._values:
            self._places[artifact] = len(self._places)
            self._root.names.append(artifact)
        return self._values.setdefault(artifact, value)

    def fitting(self, name: str) -> dict[str, T]:
        """In the order in which they were added."""
        node = self._root
        found: list[str] = []
        for depth, component in enumerate(_components(name)):
            if len(node.names) == 1:
                if fits(name, node.names[0]):
                    found += node.names
                break
            node.sort(depth)
            found += node.exact
            if component not in node.before:
                break
            node = node.before[component]
        else:
            found += node.names
        return {artifact: self._values[artifact] for artifact in sorted(found, key=self._places.__getitem__)}


class NamedList(Generic[T]):
    """Items that each have a canonical name, found again in their order by any spelling that fits."""

    def __init__(self, items: Sequence[T], name_of: Callable[[T], str]) -> None:
        self._items = items
        self._places = NameIndex[list[int]]()
        for place, item in enumerate(items):
            self._places.setdefault(name_of(item), []).append(place)

    def fitting(self, name: str) -> list[T]:
        return [self._items[place] for place in sorted(chain.from_iterable(self._places.fitting(name).values()))]
