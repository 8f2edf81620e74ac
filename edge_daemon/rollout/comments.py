"""Carry a config's comment lines over to its rewritten text.

ruamel.yaml ties a comment line to the setting above it, so removing that setting would remove
the comment, and a new setting would land below the next section's heading. It therefore gets a
config without these lines, and they are put back afterwards.

It also respells a value that runs over several lines, such as a list of positions with a comment
beside each. So it gets a placeholder for such a value, and for any that holds a `#`.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from uuid import uuid4

import yaml

_COMMENT = re.compile(r"(?<!\S)#.*")
# A comment, a blank line, a directive, or a mark for the start or end of the document.
_NO_SETTING = re.compile(r"(%.*|(---|\.\.\.)(?!\S))? *(#.*)?")


def with_placeholders(text: str) -> tuple[str, dict[str, str]]:
    """The text, and what each of its placeholders stands for."""
    typed = {}
    values = list(_values(next(yaml.compose_all(text, yaml.BaseLoader), None)))
    for value in reversed(values):
        start = value.start_mark.index
        spelling = text[start : value.end_mark.index].rstrip()
        if "\n" in spelling or "#" in spelling:
            typed[placeholder := uuid4().hex] = spelling
            text = text[:start] + placeholder + text[start + len(spelling) :]
    return text, typed


def _values(node: yaml.Node | None) -> Iterator[yaml.Node]:
    """The scalars and the lists in brackets, in the order of the text."""
    if isinstance(node, yaml.MappingNode):
        for _, value in node.value:
            yield from _values(value)
    elif isinstance(node, yaml.SequenceNode) and not node.flow_style:
        for item in node.value:
            yield from _values(item)
    elif node:
        yield node


def without_comment_lines(text: str) -> str:
    return "".join(f"{line}\n" for line in _lines(text) if not _NO_SETTING.fullmatch(line))


def with_comment_lines(original: str, unchanged: str, changed: str) -> str:
    """`unchanged` and `changed` are as ruamel.yaml writes the settings, before and after."""
    old, new = _lines(without_comment_lines(original)), _lines(changed)
    if not old:
        return original + changed
    above = _comments_above_each_line(original, unchanged)
    matcher = SequenceMatcher(None, list(map(_key, old)), list(map(_key, new)), autojunk=False)
    lines = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for old_at, line in zip_longest(range(old_start, old_end), new[new_start:new_end]):
            if old_at is not None:
                lines += above[old_at]
            else:
                # Comments that are indented further belong to the section that ends here.
                while above[old_end] and _indent(above[old_end][0]) > _indent(line):
                    lines.append(above[old_end].pop(0))
            if line is not None:
                lines.append(line)
    return "".join(f"{line}\n" for line in lines + above[-1])


def _comments_above_each_line(original: str, unchanged: str) -> list[list[str]]:
    """One list for each line of settings, and one for the end of the file."""
    written = " ".join(unchanged.split())
    above: list[list[str]] = [[]]
    for line in _lines(original):
        if _NO_SETTING.fullmatch(line):
            above[-1].append(line)
            continue
        # ruamel.yaml drops a comment inside braces, so it becomes a line of its own.
        comment = _COMMENT.search(line)
        if comment and " ".join(comment[0].split()) not in written:
            above[-1].append(" " * _indent(line) + comment[0])
        above.append([])
    return above


def _lines(text: str) -> list[str]:
    return text.split("\n")[:-1]


def _key(line: str) -> str:
    return line.partition(":")[0].strip()


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
