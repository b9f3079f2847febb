"""Markdown as a tree that the browser builds node by node. No HTML is made, and links and images stay text."""

from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.disable(["link", "image", "autolink", "reference", "entity", "escape", "lheading", "code"])

Node = str | list[Any]
"""A text, or a list of a tag's name and its children."""


def prose_tree(text: str) -> list[Node]:
    return _nodes(_PARSER.parse(text))


def _nodes(tokens: list[Token]) -> list[Node]:
    open_nodes: list[list[Node]] = [[]]
    for token in tokens:
        siblings = open_nodes[-1]
        if token.hidden:
            continue
        if token.type.startswith(("em_", "strong_")) and "_" in token.markup:
            # In what an agent writes, __init__ is a name.
            siblings.append(token.markup)
        elif token.nesting == 1:
            node: list[Node] = [token.tag]
            if token.type == "list_item_open" and token.info:
                node = [f"li:{token.info}"]
            siblings.append(node)
            open_nodes.append(node)
        elif token.nesting == -1:
            open_nodes.pop()
        elif token.type == "inline":
            siblings += _nodes(token.children or [])
        else:
            siblings.append(_leaf(token))
    return open_nodes[0]


def _leaf(token: Token) -> Node:
    match token.type:
        case "fence":
            return ["pre", token.content.rstrip("\n")]
        case "code_inline":
            return ["code", token.content]
        case "softbreak" | "hardbreak":
            return "\n"
        case "hr":
            return ["hr"]
    return token.content
