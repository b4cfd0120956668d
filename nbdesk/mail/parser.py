"""The message parser: converts raw bytes to a `Message` with its visible text, HTML and attachments."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING

from fast_mail_parser import ParseError

from nbdesk.mail import dates, headers, limits
from nbdesk.mail.charsets import decode_text
from nbdesk.mail.containers import pgp
from nbdesk.mail.containers.embedded_content import ContentRole, EmbeddedContent
from nbdesk.mail.corruption import is_corruption_error
from nbdesk.mail.html.parse_budget import HtmlBudget
from nbdesk.mail.html.text_extraction import MAX_ANCHOR_COUNT, extract_text
from nbdesk.mail.limits import UnreadableMessageError
from nbdesk.mail.message import HTML_PART_SEPARATOR, MAX_CAPTION_LENGTH, Anchor, Attachment, Message
from nbdesk.mail.mime import part_tree, transfer_encoding
from nbdesk.mail.mime.file_names import get_file_name
from nbdesk.mail.mime.part_tree import Part, get_first_value

if TYPE_CHECKING:
    from nbdesk.mail.containers.invitation import CalendarEvent

_MESSAGE_TYPES = ("message/rfc822", "message/global", "message/news")
_HEADERS_ONLY_TYPES = ("text/rfc822-headers", "message/rfc822-headers", "message/global-headers")
_REPORT_SUBTYPES = ("delivery-status", "disposition-notification", "feedback-report")
_TEXT_TYPE_PREFIXES = (
    "text/",
    *(f"message/{scope}{report}" for scope in ("", "global-") for report in _REPORT_SUBTYPES),
)
_NON_BODY_TEXT_TYPES = {"text/calendar", "text/x-vcalendar", "text/vcard", "text/x-vcard", "text/rtf"}
_NON_BODY_TEXT_TYPES |= {"text/x-amp-html", "text/watch-html"}
_LEGACY_PGP_TYPE = "application/pgp"  # ASCII-armored text, which predates PGP/MIME.
_FIRST_FRAGMENT = re.compile(r"""\bnumber\s*=\s*"?1\b""", re.IGNORECASE)
_WORD = re.compile(r"\w+")
_MAX_DUPLICATE_NEW_WORD_FRACTION = 0.05
"""A text with at most this fraction of new words is a duplicate of the rest of the message."""
_LINE_COST = 60
"""The minimum bytes charged per line of an embedded message, since parse time grows with the line count."""
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+", re.ASCII)
_BLANK_LINES = re.compile(r"\n[ \t]*+\n(?>[ \t]*+\n)++")
_HTML_START = re.compile(r"\s*<(?:!doctype html|html|head|body|p|div|font|center|table)[\s>]", re.IGNORECASE)
_MARKUP = re.compile(r"<br ?/?>|</(?:a|b|p|div|span|li)>", re.IGNORECASE)
_IMAGE = re.compile(r"<(?:img|image|svg|video|object|input)\b|url\(|\bbackground\s*=", re.IGNORECASE)
_START_PARAMETER = re.compile(r"""\bstart\s*=\s*["'<]*([^\s"'<>;]+)""", re.IGNORECASE)
_SOFT_BREAK = re.compile(r"(?<!\n--) \n(?!>)")
_EXECUTABLE_SIGNATURES = (
    b"\x7fELF",  # Linux
    b"\xcf\xfa\xed\xfe",  # macOS, 64-bit
    b"\xce\xfa\xed\xfe",  # macOS, 32-bit
    b"\xca\xfe\xba\xbe",  # macOS universal binary, or Java class
    b"L\0\0\0\x01\x14\x02\0",  # Windows shortcut, which can run any command
)
_PE_HEADER_OFFSET = slice(0x3C, 0x40)


def _is_executable(content: bytes) -> bool:
    """Return whether `content` has the file signature of an executable."""
    if content.startswith(b"MZ"):  # Text can also start with "MZ".
        return content.startswith(b"PE\0\0", int.from_bytes(content[_PE_HEADER_OFFSET], "little"))
    return content.startswith(_EXECUTABLE_SIGNATURES)


def _rank_alternative(alternative: Part) -> int:
    """Return the sort key of `alternative`: HTML and multipart first, then plain text, then other types."""
    if alternative.content_type.startswith(("text/html", "multipart/")):
        return 0
    return 1 if alternative.content_type == "text/plain" else 2


def _format_html_paragraph(text: str) -> str:
    return "<p>" + escape(text).replace("\n", "<br>").replace(HTML_PART_SEPARATOR, " ")


def _get_charset(fields: part_tree.Headers) -> str:
    charset_match = part_tree.CHARSET.search(get_first_value(fields, "content-type"))
    return charset_match[1] if charset_match else ""


@dataclass(slots=True)
class _ParseBudget:
    """The remaining budget of one message for embedded content and for HTML."""

    remaining_bytes: int = limits.MAX_EMBEDDED_BYTES
    html_budget: HtmlBudget = field(default_factory=HtmlBudget)

    def reserve_bytes(self, raw: bytes, depth: int) -> bool:
        """Deduct the cost of parsing `raw` at nesting `depth`. If it is too high, only return False."""
        size = len(raw)
        cost = max(
            size, _LINE_COST * raw.count(b"\n"), limits.MAX_EMBEDDED_BYTES // limits.MAX_MIME_PART_COUNT
        )
        # Each nesting level holds its own copy of `raw`.
        if depth * size > limits.MAX_MESSAGE_BYTES or cost > self.remaining_bytes:
            return False
        self.remaining_bytes -= cost
        return True


@dataclass(slots=True)
class _AttachedFile:
    name: str
    media_type: str
    content: bytes
    charset: str = ""


@dataclass(slots=True)
class _BodyBuilder:
    """Accumulates the text, HTML, links and attachments of the parts of one message."""

    budget: _ParseBudget
    attachments: list[_AttachedFile] = field(default_factory=list)
    parts: list[tuple[str, str]] = field(default_factory=list)
    """The text and the HTML of each part. The HTML is empty for plain text."""
    tags: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    hidden_texts: list[str] = field(default_factory=list)
    anchors: list[Anchor] = field(default_factory=list)
    possible_duplicates: list[_BodyBuilder] = field(default_factory=list)
    """Bodies that `finalize_parts` appends, unless they duplicate the other text."""

    @property
    def texts(self) -> list[str]:
        return [text for text, _ in self.parts if text]

    @property
    def html_parts(self) -> list[str]:
        return [html for _, html in self.parts if html]

    def add_part(self, part: Part, depth: int, fields: part_tree.Headers | None = None) -> None:
        """Add `part` and its descendants. `fields` are its headers by lower-case name, if already decoded."""
        if depth > limits.MAX_MIME_DEPTH:
            raise UnreadableMessageError(limits.TOO_DEEP_REASON)
        media_type = part.content_type
        if media_type != "text/plain" and media_type != "text/html":
            type_match = _MEDIA_TYPE.match(media_type)
            media_type = type_match[0] if type_match and type_match[0] != _LEGACY_PGP_TYPE else "text/plain"
        if media_type.startswith("multipart/"):
            self._add_multipart(media_type, part, depth)
            return
        fields = fields or part_tree.lowercase_header_names(part.headers)
        name = get_file_name(fields)
        if "\ufffd" in name and part_tree.is_from_fast_parser(part):
            # fast-mail-parser decodes encoded words separately, but a character may span two.
            raise part_tree.FastParserError
        is_attached = part.disposition == "attachment"
        if media_type in _MESSAGE_TYPES or media_type in _HEADERS_ONLY_TYPES:
            file = _AttachedFile(name, media_type, part_tree.decode_content(part, fields, is_text=True))
            if not self._add_embedded(
                EmbeddedContent(ContentRole.MESSAGE, file.content, bool(name) or is_attached), file, depth
            ):
                self.attachments.append(file)
        elif (
            is_attached
            or media_type in _NON_BODY_TEXT_TYPES
            or not media_type.startswith(_TEXT_TYPE_PREFIXES)
            or name.lower().endswith(".eml")
        ):
            file = _AttachedFile(
                name, media_type, part_tree.decode_content(part, fields), _get_charset(fields)
            )
            if media_type == "message/partial" and _FIRST_FRAGMENT.search(
                get_first_value(fields, "content-type")
            ):
                self._add_file(file, depth, EmbeddedContent(ContentRole.BODY, file.content))
            else:
                self._add_file(file, depth)
        else:
            content = part_tree.decode_content(part, fields, is_text=True)
            self._add_text(media_type, content, get_first_value(fields, "content-type"), depth)
            if depth and name:  # An inline file can be saved too.
                self.attachments.append(
                    _AttachedFile(name, media_type, part_tree.decode_content(part, fields))
                )

    def _add_file(self, file: _AttachedFile, depth: int, embedded: EmbeddedContent | None = None) -> None:
        """Add `file` and any mail embedded in it. If it is unreadable, it is only listed as an attachment."""
        # Imported lazily, so that `filter` starts quickly.
        from nbdesk.mail.containers import invitation, unwrapping

        if file.media_type == "application/pgp-encrypted" and file.content.lstrip().startswith(b"Version:"):
            self._add_plain_text(pgp.ENCRYPTED_NOTICE)  # This control part only announces the encrypted part.
            return
        if invitation.CALENDAR_START.match(file.content):
            self._add_events(invitation.parse_events(file.content, file.charset))
        elif embedded := embedded or unwrapping.unwrap_attachment(file.name, file.content):
            with suppress(UnreadableMessageError):
                if self._add_embedded(embedded, file, depth):
                    return
        self.attachments.append(file)

    def _add_events(self, events: list[CalendarEvent]) -> None:
        for event in events:
            overview, description = _BodyBuilder(self.budget), _BodyBuilder(self.budget)
            overview._add_plain_text(event.overview)
            if _MARKUP.search(event.description) or (event.html and not event.description):
                description._add_html(event.description.replace("\n", "<br>") or event.html)
            else:
                description._add_plain_text(event.description)
            self.possible_duplicates += [overview, description]

    def _add_embedded(self, embedded: EmbeddedContent, file: _AttachedFile, depth: int) -> bool:
        """Parse and add `embedded`, the content of `file`. Return False, adding nothing, if over budget."""
        if not self.budget.reserve_bytes(embedded.raw, depth):
            return False
        fields, inner_body = _parse_headers_and_body(embedded.raw, depth + 1, self.budget)
        if embedded.role is ContentRole.MESSAGE:
            header_names = (name for name in ("from", "date", "subject") if name in fields)
            self._add_plain_text("\n".join(f"{name.title()}: {fields[name][0]}" for name in header_names))
        if embedded.role is ContentRole.BODY_COPY:
            self.possible_duplicates.append(inner_body)
        else:
            self._merge_body(inner_body)
        self.attachments += [file] * embedded.keeps_attachment + inner_body.attachments
        return True

    def _add_multipart(self, media_type: str, part: Part, depth: int) -> None:
        if not part.children:
            raise part_tree.FastParserError  # The boundary never occurs, so the text would be lost.
        if media_type == "multipart/alternative":
            self._add_alternatives(part, depth)
        elif media_type == "multipart/related":
            self._add_related(part, depth)
        else:
            for child in part.children:
                self.add_part(child, depth + 1)

    def _parse_child(self, part: Part, depth: int) -> _BodyBuilder:
        """Parse `part` into a new builder, which shares this one's budget and attachment list."""
        body = _BodyBuilder(self.budget, self.attachments)
        body.add_part(part, depth + 1)
        return body

    def _merge_body(self, other: _BodyBuilder) -> None:
        self.parts += other.parts
        self.possible_duplicates += other.possible_duplicates
        self.tags += other.tags
        self.links += other.links
        self.hidden_texts += other.hidden_texts
        self.anchors += other.anchors

    def _add_alternatives(self, part: Part, depth: int) -> None:
        """Add the alternative that a mail client would display: plain text only if the HTML has no text."""
        has_text = has_image = False
        reversed_children = part.children[::-1]
        for child in sorted(reversed_children, key=_rank_alternative):
            if has_text and child.content_type == "text/plain" and child.disposition != "attachment":
                continue
            body = self._parse_child(child, depth)
            if has_text:
                self.possible_duplicates += body.possible_duplicates
                continue
            has_text = bool(body.texts)
            if has_image and sum(map(len, body.texts)) > MAX_CAPTION_LENGTH:
                self.hidden_texts += body.texts
            else:
                self._merge_body(body)
                has_image = not has_text and (has_image or any(map(_IMAGE.search, body.html_parts)))

    def _add_related(self, part: Part, depth: int) -> None:
        """Add the root part. If it is HTML, the other parts are its resources, and their text is hidden."""
        bodies = [self._parse_child(child, depth) for child in part.children]
        if start := _START_PARAMETER.search(
            get_first_value(part_tree.lowercase_header_names(part.headers), "content-type")
        ):
            content_ids = [
                get_first_value(part_tree.lowercase_header_names(child.headers), "content-id").strip("<> ")
                for child in part.children
            ]
            if start[1] in content_ids:
                bodies.insert(0, bodies.pop(content_ids.index(start[1])))
        self._merge_body(bodies[0])
        has_html = bool(bodies[0].html_parts)
        for body in bodies[1:]:
            if has_html:
                self.hidden_texts += body.texts
            else:
                self._merge_body(body)

    def _add_text(self, media_type: str, content: bytes, content_type_header: str, depth: int) -> None:
        charset = part_tree.CHARSET.search(content_type_header)
        if charset is None and media_type == "text/html":
            # A meta tag that is readable as ASCII is not in UTF-16, even if it declares that.
            charset = part_tree.CHARSET.search(
                content[: part_tree.SNIFF_BYTES].decode("latin-1").replace("-16", "-8")
            )
        text = decode_text(content, charset[1] if charset else "")
        if media_type == "text/html" or (not content_type_header and _HTML_START.match(text)):
            self._add_html(text)
            return
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if "delsp=yes" in content_type_header.lower().replace('"', ""):
            text = _SOFT_BREAK.sub("", text)
        text, files = transfer_encoding.extract_uuencoded_files(pgp.strip_armor(text))
        self._add_plain_text(text)
        for name, data in files:
            self._add_file(_AttachedFile(name.strip(), "application/octet-stream", data), depth)

    def _add_plain_text(self, text: str) -> None:
        if text := _BLANK_LINES.sub("\n\n", text).strip():
            self.parts.append((text, ""))

    def _add_html(self, html: str) -> None:
        html = html.replace(HTML_PART_SEPARATOR, "\x1d")
        text, hidden_text, tags, links, anchors = extract_text(html, self.budget.html_budget)
        self.parts.append((text, html))
        self.hidden_texts += [hidden_text] if hidden_text else []
        self.anchors += anchors
        self.tags += tags
        self.links += links

    def finalize_parts(self, depth: int) -> None:
        """Append the `possible_duplicates` that have new words. Without a body, use a text attachment."""
        candidates, self.possible_duplicates = self.possible_duplicates, []
        seen_words = set(_WORD.findall(" ".join(self.texts))) if candidates else set()
        for candidate in candidates:
            words = set(_WORD.findall(" ".join(candidate.texts)))
            if len(words - seen_words) > _MAX_DUPLICATE_NEW_WORD_FRACTION * len(words) or not self.parts:
                self._merge_body(candidate)
                seen_words |= words
        if not self.parts:
            text_files = [file for file in self.attachments if file.media_type in ("text/plain", "text/html")]
            for file in text_files[:1]:
                with suppress(UnreadableMessageError):
                    self._add_text(file.media_type, file.content, f"charset={file.charset}", depth)

    def render_html(self) -> str:
        """Return all parts as HTML for the Formatted tab, or an empty string if all are plain text."""
        if not self.html_parts:
            return ""
        return HTML_PART_SEPARATOR.join(html or _format_html_paragraph(text) for text, html in self.parts)


def _parse_headers_and_body(
    raw: bytes, depth: int, budget: _ParseBudget
) -> tuple[part_tree.Headers, _BodyBuilder]:
    """Parse `raw` at nesting `depth` with the fast parser or, if that fails, with the standard library."""
    raw, header_size = part_tree.normalize_message(raw)
    for parse_tree in (part_tree.parse_fast_tree, part_tree.parse_tolerant_tree):
        try:
            root, fields = parse_tree(raw, header_size)
            body = _BodyBuilder(budget)
            body.add_part(root, depth, fields)
            body.finalize_parts(depth)
        except RecursionError:
            raise UnreadableMessageError(limits.TOO_DEEP_REASON) from None
        except ParseError, part_tree.FastParserError:
            continue
        except Exception as error:
            if isinstance(error, UnreadableMessageError) or not is_corruption_error(error):
                raise
            continue
        return fields, body
    raise UnreadableMessageError("The message is damaged beyond reading.")


def parse_message(raw: bytes) -> Message:
    """Parse `raw`, tolerating corruption. Any exception other than UnreadableMessageError is a bug."""
    fields, body = _parse_headers_and_body(raw, 0, _ParseBudget())
    name, address = headers.get_sender(fields)
    return Message(
        fields,
        get_first_value(fields, "subject").strip(),
        name,
        address,
        dates.get_message_timestamp(fields),
        "\n\n".join(body.texts),
        body.render_html(),
        list(dict.fromkeys(body.tags)) if body.tags else body.tags,
        body.links,
        [
            Attachment(file.name, file.media_type, len(file.content), _is_executable(file.content))
            for file in body.attachments
        ],
        "\n\n".join(body.hidden_texts),
        body.anchors[:MAX_ANCHOR_COUNT],
    )


def extract_attachment(raw: bytes, index: int) -> bytes:
    """Return the content of `parse_message(raw).attachments[index]`."""
    return _parse_headers_and_body(raw, 0, _ParseBudget())[1].attachments[index].content


def decode_source(raw: bytes) -> str:
    """Return the source of `raw` as text, with its headers and transfer encodings intact."""
    return decode_text(raw, part_tree.find_declared_charset(raw)).replace("\r\n", "\n")
