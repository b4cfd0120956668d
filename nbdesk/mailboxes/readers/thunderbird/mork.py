"""A reader for Mork 1.4, the database format of Thunderbird's .msf files.

A file is a log of dictionaries, tables, rows and transaction groups. Replaying it gives the current state.
Parsing is a single pass without recursion, so time is linear in the size of the file.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

MAX_OBJECT_COUNT = 4_000_000
"""Limit on dictionary entries, rows and table members together. A message takes about ten."""

type Row = dict[bytes, bytes]
type _ObjectId = tuple[bytes, int]

_SIGNATURE = b"// <!-- <mdb:mork"
_HEX = rb"[0-9A-Fa-f]{1,16}+"
_VALUE = rb"(?:[^)\\]++|\\.)*+"
_SPACE = rb"(?:\s++|//[^\r\n]*+)*+"
_ID = rb"(?P<id>%s)(?::(?P<scope>\^?\w++))?" % _HEX
_TOKEN = re.compile(_SPACE + rb"(@\$\$[{}]|.|\Z)", re.DOTALL)
_OBJECT_HEADER = re.compile(rb"\s*+(?P<cut>-?)\s*+" + _ID)
_META_DICTIONARY = re.compile(rb"\s*+<([^<>]*+)>")
_ALIAS = re.compile(_SPACE + rb"\((%s)\s*+(?:<[^<>]*+>\s*+)?=(%s)\)" % (_HEX, _VALUE), re.DOTALL)
_CELL = re.compile(
    _SPACE + rb"(-?)\s*+\((\^?[^\s=^()]++)\s*+(?:=(%s)|\^(%s)(:\^?\w++)?)\)" % (_VALUE, _HEX), re.DOTALL
)
_ROW_POSITION = re.compile(rb"\s*+" + _HEX)
_GROUP_START = re.compile(rb"(%s)\{@" % _HEX)
_GROUP_END = re.compile(rb"[^{}@]*+\}@")
_ESCAPE = re.compile(rb"\\(?:\r\n?|\n\r?)|\\(.)|\$([0-9A-Fa-f]{2})", re.DOTALL)


class MorkError(ValueError):
    """The content is not valid Mork, or exceeds `MAX_OBJECT_COUNT`."""


@dataclass(slots=True)
class Table:
    """A Mork table. `kind` is the format's own term for its type, and `rows` is keyed by (scope, id)."""

    kind: bytes = b""
    rows: dict[_ObjectId, Row] = field(default_factory=dict)


def parse_tables(content: bytes, columns: Collection[bytes]) -> list[Table]:
    """Return the tables in `content`. Rows hold only the cells of `columns`.

    Aborted and unterminated transaction groups are ignored, as Thunderbird ignores them.
    Raises `MorkError` for any other corruption.
    """
    if not content.startswith(_SIGNATURE):
        raise MorkError("The Mork signature is missing")
    return _Parser(content, columns).parse_tables()


def _unescape_value(value: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: bytes([int(escape[2], 16)]) if escape[2] else escape[1] or b"", value)


class _Parser:
    def __init__(self, content: bytes, columns: Collection[bytes]) -> None:
        self._content, self._columns = content, columns
        self._offset = self._object_count = 0
        self._names: dict[bytes, bytes] = {}
        """Column, scope and kind names by reference, such as b"^88"."""
        self._values: dict[int, bytes] = {}
        self._rows: dict[_ObjectId, Row] = {}
        self._tables: dict[_ObjectId, Table] = {}

    def parse_tables(self) -> list[Table]:
        while token := self._read_token():
            match token:
                case b"<":
                    self._read_dictionary()
                case b"{":
                    self._read_table()
                case b"[":
                    self._read_row(b"")
                case b"@$${":
                    self._enter_group()
                case b"@$$}":
                    self._expect(_GROUP_END)
                case _:
                    raise self._create_syntax_error()
        return list(self._tables.values())

    def _create_syntax_error(self) -> MorkError:
        return MorkError(f"Invalid Mork syntax at offset={self._offset}")

    def _accept(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        if match := pattern.match(self._content, self._offset):
            self._offset = match.end()
        return match

    def _expect(self, pattern: re.Pattern[bytes]) -> re.Match[bytes]:
        if match := self._accept(pattern):
            return match
        raise self._create_syntax_error()

    def _read_token(self) -> bytes:
        """Return the next delimiter or other byte, or b"" at the end of the content."""
        return self._expect(_TOKEN)[1]

    def _expect_token(self, expected: bytes) -> None:
        if self._read_token() != expected:
            raise self._create_syntax_error()

    def _count_object(self) -> None:
        self._object_count += 1
        if self._object_count > MAX_OBJECT_COUNT:
            raise MorkError(f"The file has more than MAX_OBJECT_COUNT={MAX_OBJECT_COUNT} objects")

    def _enter_group(self) -> None:
        """Skip the group's content unless the next group marker commits it. Values escape every "$"."""
        header = self._accept(_GROUP_START)
        marker_offset = self._content.find(b"@$$", self._offset)
        if marker_offset < 0:
            self._offset = len(self._content)
        elif not header or not self._content.startswith(b"@$$}%s}@" % header[1], marker_offset):
            self._offset = marker_offset

    def _read_dictionary(self) -> None:
        meta = self._accept(_META_DICTIONARY)
        is_name_dictionary = meta is not None and b"=c)" in meta[1]
        while alias := self._accept(_ALIAS):
            self._count_object()
            if is_name_dictionary:
                self._names[b"^" + alias[1].upper()] = _unescape_value(alias[2])
            else:
                self._values[int(alias[1], 16)] = _unescape_value(alias[2])
        self._expect_token(b">")

    def _resolve_name(self, name: bytes) -> bytes:
        return self._names.get(name.upper(), name)

    def _read_header(self, default_scope: bytes) -> tuple[_ObjectId, bool]:
        """Return the id of a row or table, and whether its previous content is cut."""
        header = self._expect(_OBJECT_HEADER)
        scope = self._resolve_name(header["scope"]) if header["scope"] else default_scope
        return (scope, int(header["id"], 16)), bool(header["cut"])

    def _read_cells(self, row: Row, columns: Collection[bytes]) -> None:
        while cell := self._accept(_CELL):
            if (column := self._resolve_name(cell[2])) not in columns:
                continue
            is_cut, _, literal, reference, scope = cell.groups()
            if is_cut:
                row.pop(column, None)
            elif reference is None:
                row[column] = _unescape_value(literal)
            elif scope == b":c":
                row[column] = self._resolve_name(b"^" + reference)
            elif (value := self._values.get(int(reference, 16))) is not None:
                row[column] = value
            else:
                raise MorkError(f"Undefined value reference at offset={self._offset}")

    def _get_row(self, row_id: _ObjectId) -> Row:
        if row_id not in self._rows:
            self._count_object()
            self._rows[row_id] = {}
        return self._rows[row_id]

    def _read_row(self, default_scope: bytes) -> _ObjectId:
        row_id, is_cut = self._read_header(default_scope)
        row = self._get_row(row_id)
        if is_cut:
            row.clear()
        self._read_cells(row, self._columns)
        while (token := self._read_token()) == b"[":  # Meta cells.
            self._read_cells({}, ())
            self._expect_token(b"]")
            self._read_cells(row, self._columns)
        if token != b"]":
            raise self._create_syntax_error()
        return row_id

    def _read_member(self, token: bytes, default_scope: bytes) -> _ObjectId:
        """Read the row or row reference that starts with `token`."""
        if token == b"[":
            return self._read_row(default_scope)
        self._offset -= len(token)
        return self._read_header(default_scope)[0]

    def _read_meta_table(self, table: Table, scope: bytes) -> None:
        cells: Row = {}
        self._read_cells(cells, (b"k",))
        table.kind = cells.get(b"k", table.kind)
        while (token := self._read_token()) != b"}":
            self._read_member(token, scope)

    def _read_table(self) -> None:
        table_id, is_cut = self._read_header(b"")
        self._count_object()
        table, scope = self._tables.setdefault(table_id, Table()), table_id[0]
        if is_cut:
            table.rows.clear()
        while (token := self._read_token()) != b"}":
            if token == b"{":
                self._read_meta_table(table, scope)
            elif token == b"-":
                table.rows.pop(self._read_member(self._read_token(), scope), None)
            elif token == b"!":
                self._expect(_ROW_POSITION)
            else:
                self._count_object()
                row_id = self._read_member(token, scope)
                table.rows[row_id] = self._get_row(row_id)
