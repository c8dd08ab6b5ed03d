"""A surfaces file cut into pieces, so that a page can edit it and keep all that a person wrote."""

from __future__ import annotations

from typing import Any

from mirror_seg_core.mapping import yaml_text

LISTS = ("surfaces", "openings")
_SLOT = "mirror_seg_new_entry"


def editable_pieces(text: str) -> list[dict[str, Any]]:
    """The file, in order. Every piece has a `text`.

    One that is an entry has its `list` and `index`, and the text that is left `without` it. One
    where entries can be added has its `list`, and what goes `before` and `after` each.
    """
    text = text.removeprefix("\ufeff")
    spans: list[tuple[int, int, dict[str, Any]]] = []
    for key in LISTS:
        root = yaml_text.parse(text)
        assert isinstance(root.value, dict)
        if key not in root.value or root.value[key].value is None:
            root = yaml_text.parse(text := yaml_text.with_key(text, root, key, "[]"))
        text = yaml_text.with_items(text, root, key, set(), [_SLOT])
    root = yaml_text.parse(text)
    assert isinstance(root.value, dict)
    for key in LISTS:
        listed, index = root.value[key], 0
        assert isinstance(listed.value, list)
        for item, (start, end, rest) in zip(
            listed.value, yaml_text.removals(text, root, key), strict=True
        ):
            if item.value != _SLOT:
                spans.append((start, end, {"list": key, "index": index, "without": rest}))
                index += 1
                continue
            if listed.bracketed:
                start, end = text.rindex("[", 0, item.start) + 1, item.end + len(",")
            before, after = text[start:end].split(_SLOT)
            spans.append((start, end, {"list": key, "text": "", "before": before, "after": after}))
    pieces, position = [], 0
    for start, end, piece in sorted(spans, key=lambda span: span[0]):
        pieces += [{"text": text[position:start]}, {"text": text[start:end]} | piece]
        position = end
    return [*pieces, {"text": text[position:]}]
