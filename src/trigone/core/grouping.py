"""Shortening a list of errors or notes, so that a cause with many messages shows a few examples and a count."""

import re
from collections.abc import Callable, Hashable, Iterable

from trigone.core.text import listed

_EXAMPLES = 3
_MOST_IN_FULL = 5  # messages of one cause
_MOST_SUBJECTS = 8  # files or columns of one cause that are reported separately

_QUOTED = re.compile(r'"[^"]*"')
_VARYING = re.compile(r'["\d_]|\w[./\\]\w')  # in a word: a value, a number, or the name of a file
_CONNECTIVES = {"and", "or", "more", "row", "rows"}
_ROW = re.compile(r"\brows? (\d+)")


def group_by_cause(messages: Iterable[str]) -> list[str]:
    """Return `messages`, with all but a few of each cause replaced by one line that counts them.

    Messages have the same cause if they differ only in their first word, quoted values, numbers and file names. Within
    a cause, each file and column is counted separately, unless there are many. No cause is omitted.

    Parameters
    ----------
    messages : iterable of str
        Errors or notes.

    Returns
    -------
    list of str
        The causes in the order of their first messages. A message that is repeated appears once.
    """
    lines = []
    for alike in _groups(dict.fromkeys(messages), _cause):
        by_subject = _groups(alike, _subject)
        for group in by_subject if len(by_subject) <= _MOST_SUBJECTS else [alike]:
            if len(group) <= _MOST_IN_FULL:
                lines += group
            else:
                lines += [*group[:_EXAMPLES], _count(group[_EXAMPLES:])]
    return lines


def _groups(messages: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    groups: dict[Hashable, list[str]] = {}
    for message in messages:
        groups.setdefault(key(message), []).append(message)
    return list(groups.values())


def _cause(message: str) -> tuple[str, ...]:
    """The words of a message that do not depend on where it was found. The first word names a file or an image."""
    words = _QUOTED.sub('""', message).split()[1:]
    return tuple(word for word in words if word not in _CONNECTIVES and not _VARYING.search(word))


def _subject(message: str) -> tuple[str, str]:
    """The first word and the first quoted name, which are usually the file and the column."""
    name = _QUOTED.search(message)
    return message.partition(" ")[0], name[0] if name else ""


def _count(omitted: list[str]) -> str:
    text = f"… and {len(omitted):,} more of this kind"
    rows = [found[1] for message in omitted if (found := _ROW.search(message))]
    in_one_file = len({_subject(message)[0] for message in omitted}) == 1
    if in_one_file and len(set(rows)) == len(omitted):
        text += f", in rows {listed(rows)}"
    return f"{text}."
