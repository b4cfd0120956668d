"""Detecting a table's label column, and parsing its cells as spam or ham."""

import re
from collections.abc import Sequence
from functools import lru_cache

from nbdesk.core.enums import FolderRole
from nbdesk.mailboxes.folders.standard_names import HAM_NAMES, NAMES_BY_ROLE
from nbdesk.mailboxes.readers.tables.column_names import ColumnRole, get_column_role, make_key, make_keys
from nbdesk.mailboxes.readers.tables.row_parsing import Row, get_cell, get_nonblank_cells

_SPAM_KEYS = make_keys(",".join(NAMES_BY_ROLE[FolderRole.JUNK])) - {"bulk"}
_SPAM_KEYS |= make_keys(
    "basura, indesiderato, indesejado, niechciana, مزعج, هرزنامه, 垃圾, 垃圾短信, スパム, 迷惑"
)
_NEGATION_KEYS = make_keys(
    "not, non, no, no es, não, não é, kein, nicht, pas, geen, inte, ikke, ei, nie, ne, nem, не, bukan, 非"
)
_HAM_KEYS = make_keys(",".join(HAM_NAMES)) | {
    negation + spam for negation in _NEGATION_KEYS for spam in _SPAM_KEYS
}
_HAM_KEYS |= make_keys("""
    légitime, legítimo, legittimo, legitim, legitiem, erwünscht, deseado, gewenst, spam değil, 正常邮件,
    正常郵件, 正常短信, 通常メール, 正常メール, 정상 메일, 스팸 아님, хам, ハム, 햄""")
_LABEL_BY_KEY = dict.fromkeys(_SPAM_KEYS, "spam") | dict.fromkeys(_HAM_KEYS, "ham")
# These mean ham only in a label column: Outlook's importance column contains "Normal" too.
_NORMAL_KEYS = make_keys(
    "normal, normale, normaal, normalny, обычное, нормальное, عادي, 正常, 通常, 정상, 일반"
)
# Spreadsheets translate TRUE and FALSE.
_BOOLEAN_BY_KEY = dict.fromkeys(
    make_keys("""
        true, yes, wahr, ja, vrai, oui, verdadero, sí, vero, verdadeiro, sim, waar, sant, sann, sand, tosi,
        kyllä, prawda, tak, pravda, ano, igaz, igen, doğru, evet, истина, да, так, نعم, 是, はい, 예"""),
    1.0,
) | dict.fromkeys(
    make_keys("""
        false, no, falsch, nein, faux, non, falso, não, onwaar, nee, falskt, usann, falsk, nej, nei, epätosi,
        ei, fałsz, nie, nepravda, ne, hamis, nem, yanlış, hayır, ложь, нет, ні, لا, 否, いいえ, 아니요"""),
    0.0,
)
_IS_PREFIX = re.compile(r"^(?:ist|is|est|es|e|是否)")
_PREDICTION_NAME = re.compile(r"verdict|predict")


def parse_number(value: str) -> float | None:
    """Return the cell `value` as a number, or None. Booleans in any supported language are 1 and 0."""
    try:
        return float(value.replace(",", "."))
    except ValueError:
        return _BOOLEAN_BY_KEY.get(make_key(value))


def parse_label_word(value: str) -> str:
    """Return "spam" or "ham" if `value` is that word in any supported language, otherwise ""."""
    return _LABEL_BY_KEY.get(make_key(value), "")


def get_positive_label(column_name: str) -> str:
    """Return the label that true denotes under a `column_name` such as "Spam?" or "is_ham", or ""."""
    return parse_label_word(column_name) or _LABEL_BY_KEY.get(_IS_PREFIX.sub("", make_key(column_name)), "")


@lru_cache(maxsize=64)
def parse_label(value: str, column_name: str) -> str:
    """Return "spam", "ham" or "" for the cell `value`. 1 is spam, unless `column_name` is like "is_ham"."""
    number = parse_number(value)
    if number not in (0, 1):
        return "ham" if make_key(value) in _NORMAL_KEYS else parse_label_word(value)
    return "spam" if bool(number) != (get_positive_label(column_name) == "ham") else "ham"


def is_label_column_name(column_name: str) -> bool:
    """Return whether `column_name` indicates a label column."""
    return get_column_role(column_name) in (ColumnRole.LABEL, ColumnRole.CATEGORY) or bool(
        get_positive_label(column_name)
    )


def find_label_column(names: Row, body: Sequence[Row], width: int) -> int | None:
    """Return the index of the most likely label column among the `width` columns of `body`, or None.

    `names` is the header row, and is empty if the table has none.
    """
    candidates = []
    for index in range(width):
        name, values = get_cell(names, index), get_nonblank_cells(body, index)
        labels = [value for value in values if parse_label(value, "")]
        is_named, has_label_words = is_label_column_name(name), any(map(parse_label_word, labels))
        is_mostly_labels = len(labels) > len(values) / 2
        # Ones and zeros under another name may be anything, and a prediction is not a label.
        if has_label_words:
            is_candidate = is_named or is_mostly_labels
        elif any(make_key(value) in _NORMAL_KEYS for value in labels):
            is_candidate = is_mostly_labels and get_column_role(name) is ColumnRole.LABEL
        else:
            is_candidate = (
                is_mostly_labels and (is_named or not names) and not any(map(_is_non_binary_number, values))
            )
        if (is_candidate or (is_named and not values)) and not _PREDICTION_NAME.search(make_key(name)):
            candidates.append((not is_named, not has_label_words, index))
    return min(candidates)[2] if candidates else None


def _is_non_binary_number(value: str) -> bool:
    """Return whether `value` is a small number other than 0 and 1, which indicates a rating or a count.

    Large numbers are ignored, since they may come from a misaligned row.
    """
    return 2 <= abs(parse_number(value) or 0) < 1000 or value == "-1"
