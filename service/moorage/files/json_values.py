"""Finding where JSON values begin and end: lines, pretty-printed values, arrays and lists.

After a syntax error, reading goes on at the next line that can start a value of the same depth.
"""

import json
import sys
from collections.abc import Iterator
from typing import Any

import msgspec

from moorage.files.documents import UNDECODABLE, Document, Listing, Unreadable
from moorage.files.text import NOT_UTF8, TOO_LARGE, Text


class _Kind(msgspec.Struct):
    kind: str | None = None


class _Head(_Kind):
    object: _Kind | None = None
    items: msgspec.Raw = msgspec.Raw()

    @property
    def subject_kind(self) -> str:
        return self.kind or (self.object and self.object.kind) or ""


_decode_head = msgspec.json.Decoder(_Head).decode


class _Broken(Exception):
    def __init__(self, index: int, message: str) -> None:
        self.index = index
        self.message = message


def _refuse_constant(name: str) -> None:
    raise FloatingPointError(name)


# Numbers are only passed over here, so their size is no matter.
_scan = json.JSONDecoder(parse_int=str, parse_constant=_refuse_constant).raw_decode


def starts_json(text: Text) -> bool:
    """Whether the next value is JSON rather than YAML, which may also start with a bracket."""
    followers = {"{": '"}', "[": "{]"}.get(text.window[text.at])
    return followers is not None and text.next_mark(text.at + 1)[0] in followers


def read_json(text: Text) -> Iterator[Document | Unreadable]:
    """The documents in the next top-level value."""
    if document := _whole_line(text):
        yield document
    elif text.window[text.at] == "[":
        yield from _Items(text)
    else:
        yield from _object(text)


def _whole_line(text: Text) -> Document | None:
    """The fast path, for JSON Lines."""
    end = text.window.find("\n", text.at)
    if end < 0:
        return None
    try:
        content = text.window[text.at : end].encode()
        head = _decode_head(content)
    except UNDECODABLE:
        return None
    if head.items:
        return None
    line = text.line
    text.advance(end)
    return Document(line, head.subject_kind, content)


def _object(text: Text) -> Iterator[Document | Unreadable]:
    listing, first_line = Listing(), text.line
    # Under a line of JSON Lines, even an indented value is the next one and no part of this.
    pretty = text.window.startswith("\n", text.at + 1)
    depth = text.column if pretty else sys.maxsize
    try:
        mark, index = text.next_mark(text.at + 1)
        while mark != "}":
            _expect(text, index, '"', "Expecting property name enclosed in double quotes")
            key, index = _value(text, index)
            mark, index = text.next_mark(_expect(text, index, ":", "Expecting ':'") + 1)
            if mark == "[" and listing.holds_items(key):
                text.advance(index)
                yield from listing.stream(items := _Items(text))
                if not items.closed:
                    break
                index = text.at
            else:
                value, index = _value(text, index)
                listing.note(key, value)
            index = _expect(text, index, ",}", "Expecting ',' or '}'")
            if (mark := text.window[index]) == ",":
                index += 1
        else:
            document = _take(text, index + 1)
            if not listing.streamed:
                yield document
            elif not listing.holds_items("items"):  # its kind came late, and is no list's
                yield Document.of(first_line, {"kind": listing.kind})
    except _Broken as error:
        yield _describe(text, error)
        _resume(text, depth)
    yield from listing.finish()


class _Items:
    """The items of the array that starts here. `closed` says whether its end was found."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self.closed = False

    def __iter__(self) -> Iterator[Document | Unreadable]:
        text = self._text
        text.advance(text.at + 1)
        while mark := text.skip_blanks():
            if mark in ",]":
                text.advance(text.at + 1)
                self.closed = mark == "]"
                if self.closed:
                    return
                continue
            depth = text.column
            try:
                yield _take(text, _value(text, text.at)[1])
            except _Broken as error:
                problem = _describe(text, error)
                if _resume(text, depth) == "{" and text.column == depth:
                    yield problem
                else:
                    yield Unreadable(
                        problem.line, f"{problem.message}; the list is read no further"
                    )
                    return
        yield Unreadable(text.line, "the input ends inside a list; is it cut short?")


def _expect(text: Text, index: int, marks: str, complaint: str) -> int:
    mark, index = text.next_mark(index)
    if not mark or mark not in marks:
        raise _Broken(index, TOO_LARGE if text.overfull else complaint)
    return index


def _value(text: Text, index: int) -> tuple[Any, int]:
    """The value at an index, and the index after it."""
    index = text.next_mark(index)[1]
    while True:
        try:
            value, end = _scan(text.window, index)
        except RecursionError:
            raise _Broken(index, "Nested too deeply") from None
        except FloatingPointError as error:
            place = text.window.find(str(error), index)
            raise _Broken(place, f"{error} is no number in JSON; write one") from None
        except json.JSONDecodeError as error:
            # No token spans lines, so only an error on the last line can be for want of input.
            if text.window.find("\n", error.pos) < 0:
                if text.overfull:
                    raise _Broken(index, TOO_LARGE) from None
                if text.more():
                    continue
            raise _Broken(error.pos, error.msg.removesuffix(" at")) from None
        may_go_on = text.window[end - 1].isdigit() and len(text.window) - end <= len("e+")
        if not (may_go_on and "\n" not in text.window[end:] and not text.overfull and text.more()):
            return value, end


def _take(text: Text, end: int) -> Document | Unreadable:
    line, value = text.line, text.window[text.at : end]
    text.advance(end)
    try:
        content = value.encode()
    except UnicodeEncodeError as error:
        return Unreadable(line + value.count("\n", 0, error.start), NOT_UTF8)
    try:
        head = _decode_head(content)
    except UNDECODABLE:  # not shaped like an event; parsing it will say how
        head = _Head()
    return Document(line, head.subject_kind, content)


def _describe(text: Text, error: _Broken) -> Unreadable:
    if error.message == TOO_LARGE:
        return Unreadable(text.line, TOO_LARGE)
    line, column = text.place(error.index)
    mark = text.window[error.index : error.index + 1]
    if not mark or (mark == "{" and line > text.line and column <= text.column):
        return Unreadable(text.line, "not valid JSON: this value is never closed; is it cut short?")
    after_comma = text.window[text.at : error.index].rstrip().endswith(",")
    problem = "remove the comma before this" if after_comma and mark in "}]" else error.message
    return Unreadable(line, f"not valid JSON at column {column + 1}: {problem}")


def _resume(text: Text, depth: int) -> str:
    """Pass over the lines of a broken value; the first character after them."""
    text.skip_line()
    while (mark := text.skip_blanks()) and (text.column > depth or mark in '"}],'):
        text.skip_line()
    return mark
