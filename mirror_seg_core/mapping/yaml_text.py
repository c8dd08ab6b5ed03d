"""YAML whose values know their place in the text, so that a list can be edited in place.

A round trip through a YAML library would reformat what a person wrote. Editing the text leaves
every other byte as it was.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import yaml

from mirror_seg_core.errors import MirrorSegError

MAX_VALUES = 500_000
"""Counted with every alias written out."""
_MAX_NESTING = 10
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
COMMENT = re.compile(r"#[^\r\n]*")


@dataclass(slots=True)
class Node:
    value: str | list[Node] | dict[str, Node] | None
    """Scalars stay text, since YAML 1.1 would misread `1e-1`, `010` and `no`. Keys are in lower
    case."""
    line: int
    start: int
    end: int
    """Just past the last character, without the comments that follow."""
    bracketed: bool = False
    """Written in [] or {}."""
    size: int = 1
    """The values in it, with aliases written out."""
    keys: dict[str, Node] = field(default_factory=dict)


def parse(text: str) -> Node:
    """The one document in `text`."""
    # Text pasted from a web page has these, and the swap moves nothing.
    events = yaml.parse(text.replace("\N{NO-BREAK SPACE}", " "), _PARSER)
    root = Node(None, 1, len(text), len(text))
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                document = _compose(next(events), events, {}, 0)
                if document.value is None:
                    continue
                if root.value is not None:
                    raise MirrorSegError(f"line {document.line}: remove the `---` above it.")
                root = document
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        first = error.context_mark.line + 1 if error.context_mark else line
        lines = f"lines {first} to {line}" if first < line else f"line {line}"
        raise MirrorSegError(
            f"{lines}: {error.problem}; check the brackets and commas, "
            "and use plain spaces, not tabs."
        ) from None
    except yaml.YAMLError:
        raise MirrorSegError("it holds control characters; save it as UTF-8 text.") from None
    return root


def _compose(
    event: yaml.Event, events: Iterator[yaml.Event], anchors: dict[str, Node], nesting: int
) -> Node:
    line, start, end = event.start_mark.line + 1, event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        if event.anchor not in anchors:
            raise MirrorSegError(f"line {line}: define &{event.anchor} before this alias.")
        return replace(anchors[event.anchor], line=line, start=start, end=end)
    if isinstance(event, yaml.ScalarEvent):
        is_null = not event.style and event.value in _NULLS
        node = Node(None if is_null else event.value, line, start, end)
    else:
        if nesting > _MAX_NESTING:
            raise MirrorSegError(f"line {line}: lists are nested too deeply; check the brackets.")
        children: list[Node] = []
        node = Node(children, line, start, end, bool(event.flow_style))
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            children.append(_compose(inner, events, anchors, nesting + 1))
            node.size += children[-1].size
            if node.size > MAX_VALUES:
                raise MirrorSegError(
                    f"line {line}: over {MAX_VALUES:,} values, with aliases written out; "
                    "remove some."
                )
        node.end = inner.end_mark.index if node.bracketed else children[-1].end
        if isinstance(event, yaml.MappingStartEvent):
            node.keys, node.value = _pair_up(children)
    if event.anchor:
        anchors[event.anchor] = node
    return node


def _pair_up(children: list[Node]) -> tuple[dict[str, Node], dict[str, Node]]:
    """A mapping's keys and its values, by name."""
    keys: dict[str, Node] = {}
    values: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise MirrorSegError(f"line {key.line}: a key is missing; write `key: value`.")
        name = key.value.strip().lower()
        if name in keys:
            raise MirrorSegError(
                f"line {key.line}: {name[:40]!r} is also on line {keys[name].line}; "
                "keep one, and start each entry with `- `."
            )
        keys[name] = key
        if name == "<<" and isinstance(value.value, dict):
            values = value.value | values
        else:
            values[name] = value
    return keys, values


def with_key(text: str, root: Node, key: str, value: str) -> str:
    """`text` with a top-level key that was absent or empty set to `value`, which is YAML."""
    if isinstance(root.value, dict) and key in root.value:
        old = root.value[key]
        return f"{text[: old.start].rstrip(' ')} {value}{text[old.end :]}"
    if root.bracketed:
        return f"{text[: root.start + 1]}{key}: {value}, {text[root.start + 1 :]}"
    return _with_lines(text, root.end, [f"{_indent(text, root)}{key}: {value}"])


def with_items(text: str, root: Node, key: str, remove: set[int], add: Sequence[str]) -> str:
    """`text` with items of the top-level list `key` removed by index, and others added.

    The comments in removed items stay. The items must have no `#` in their values.
    """
    assert isinstance(root.value, dict)
    listed = root.value[key]
    items = listed.value if isinstance(listed.value, list) else []
    indent = _indent(text, root) + "  "
    if not items and not root.bracketed:
        text = _with_lines(text, listed.end, [f"{indent}- {item}" for item in add])
        return text[: listed.start].rstrip(" ") + _comments(text, listed) + text[listed.end :]
    each = removals(text, root, key)
    if listed.bracketed:
        opening = text.index("[", listed.start) + 1
        edits = [(opening, opening, "".join(f"{_newline(text)}{indent}{item}," for item in add))]
        return _edited(text, edits + [each[index] for index in sorted(remove)])
    indent = text[each[-1][0] : text.index("-", each[-1][0])]
    text = _with_lines(text, items[-1].end, [f"{indent}- {item}" for item in add])
    return _edited(text, [each[index] for index in sorted(remove)])


def removals(text: str, root: Node, key: str) -> list[tuple[int, int, str]]:
    """For each item of the top-level list `key`, the (start, end, replacement) that removes it."""
    assert isinstance(root.value, dict)
    listed = root.value[key]
    items = listed.value if isinstance(listed.value, list) else []
    if listed.bracketed:
        return [_bracketed_removal(text, item) for item in items]
    dash = re.compile(r"^( *)-", re.MULTILINE)
    edits, position = [], root.keys[key].end
    for item in items:
        found = dash.search(text, position)
        assert found
        position = _line_end(text, item.end)
        comments = COMMENT.findall(text, found.start(), position)
        kept = "".join(f"{found[1]}{comment}{_newline(text)}" for comment in comments)
        edits.append((found.start(), position, kept))
    return edits


def _bracketed_removal(text: str, item: Node) -> tuple[int, int, str]:
    """The edit that removes an item of a list in [], with its comma."""
    comma = re.compile(r"(?:(?:\s|#[^\n]*\n)*,)?").match(text, item.end)
    assert comma
    start, end = item.start, comma.end()
    comments = _comments(text, replace(item, end=end))
    if not comments and text[end] in "\r\n":
        # The line would be left blank, and blank lines would pile up with each edit.
        while text[start - 1] == " ":
            start -= 1
        if text[start - 1] == "\n":
            end = _line_end(text, end)
    return start, end, comments


def _comments(text: str, node: Node) -> str:
    found = COMMENT.findall(text, node.start, node.end)
    return "".join(f" {comment}{_newline(text)}" for comment in found)


def _edited(text: str, edits: list[tuple[int, int, str]]) -> str:
    """Apply (start, end, replacement), given in the order of the text."""
    pieces, position = [], 0
    for start, end, replacement in edits:
        pieces += [text[position:start], replacement]
        position = end
    return "".join(pieces) + text[position:]


def _with_lines(text: str, position: int, lines: Sequence[str]) -> str:
    """Insert lines below the one that holds `position`."""
    end, newline = _line_end(text, position), _newline(text)
    unfinished = bool(lines) and end > 0 and text[end - 1] != "\n"
    return text[:end] + newline * unfinished + "".join(x + newline for x in lines) + text[end:]


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)


def _newline(text: str) -> str:
    return "\r\n" if text.endswith("\r\n", 0, _line_end(text, 0)) else "\n"


def _indent(text: str, root: Node) -> str:
    if root.value is None or root.bracketed:
        return ""
    return " " * (root.start - text.rfind("\n", 0, root.start) - 1)
