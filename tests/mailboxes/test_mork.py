"""The Mork reader's grammar and limits."""

import time

import pytest

from nbdesk.mailboxes.readers.thunderbird import mork

HEADER = b'// <!-- <mdb:mork:z v="1.4"/> -->\n< <(a=c)> // (f=iso-8859-1)\n(80=scope)(81=name)(82=kind)>\n'
TABLE = b"<(81=one)>{1:^80 {(k^82:c)(s=9)7:m } [1(^81^81)(other=x)] [2(name=two)]}"


def parse_names(changes):
    (table,) = mork.parse_tables(HEADER + TABLE + changes, [b"name"])
    assert table.kind == b"kind"
    return [row.get(b"name") for row in table.rows.values()]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (b"", [b"one", b"two"]),
        (b"[1:^80(^81=caf$C3$A9 \\)\\\\ \\$41 a\\\r\nb //c)]", ["café )\\ $41 ab //c".encode(), b"two"]),
        (b"[1:m(^81=other scope)]", [b"one", b"two"]),
        (b"[-1:^80]", [None, b"two"]),
        (b"[1:^80 -(^81=)]", [None, b"two"]),
        (b"{1:^80 -1 }", [b"two"]),
        (b"{1:^80 -\n [-2]}", [b"one"]),
        (b"{-1:^80 2 }", [b"two"]),
        (b"{1:^80 2 ! 0}", [b"one", b"two"]),
        (b"@$${A{@{1:^80 -1}@$$}A}@", [b"two"]),
        (b"@$${A{@{1:^80 -1}@$$}~~}@", [b"one", b"two"]),
        (b"@$${A{@{1:^80 -1}@$$}~abort~A}@@$${B{@{1:^80 -2}@$$}B}@", [b"one"]),
        (b"@$${A{@{1:^80 -1}@$${B{@{1:^80 -2}@$$}B}@", [b"one"]),
        (b"@$${A{@{1:^80 -1} [2(^81=unfini", [b"one", b"two"]),
    ],
)
def test_changes_are_replayed(changes, expected):
    assert parse_names(changes) == expected


@pytest.mark.parametrize("changes", [b"{1:^80 [3", b"{1:^80 {", b"<(90=a", b"[1:^80(^81^99)]", b"\0\0"])
def test_corrupt_input_raises_mork_error(changes):
    with pytest.raises(mork.MorkError):
        parse_names(changes)


def test_object_count_is_limited(monkeypatch):
    monkeypatch.setattr(mork, "MAX_OBJECT_COUNT", 20)
    with pytest.raises(mork.MorkError, match="MAX_OBJECT_COUNT"):
        parse_names(b"".join(b"[%X:^80]" % number for number in range(30)))


@pytest.mark.parametrize("unit", [b"[", b"{1", b"<", b"(", b" ", b"\\", b"@$${1{@"])
def test_repetitive_input_takes_linear_time(unit):
    start = time.process_time()
    with pytest.raises(mork.MorkError):
        parse_names(unit * 200_000 + b"@$$?")
    assert time.process_time() - start < 5
