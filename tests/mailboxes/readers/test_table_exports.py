"""Tests of the tables that mail clients and other programs export."""

import csv
import io

import pytest

from nbdesk.mail.parser import parse_message
from nbdesk.mailboxes.folders.folder_paths import infer_folder_label
from nbdesk.mailboxes.readers.dispatch import ColumnMapping
from tests.mailboxes.reading import filter_issues, filter_messages, write_and_read

EXCHANGE_DN = "/o=ExchangeLabs/ou=Exchange Administrative Group (FYDIBOHF23SPDLT)/cn=Recipients/cn=bo"
MARCH_27_TIMESTAMP = 1711533720


def build_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def read_messages(directory, content, name="a.csv"):
    results = write_and_read(directory, name, content.encode() if isinstance(content, str) else content)
    assert not filter_issues(results)
    return [parse_message(raw_message.raw) for raw_message in results]


def get_message_fields(message):
    return message.sender_name, message.sender_address, message.subject, message.text.strip()


@pytest.mark.parametrize(("name", "delimiter"), [("Inbox.CSV", ","), ("Inbox.TXT", "\t")])
@pytest.mark.parametrize(
    "localized_names",
    [
        "Subject,Body,From,To,Name,Address,Type,Importance",
        "Betreff,Text,Von,An,Name,Adresse,Typ,Wichtigkeit",
        "Objet,Corps,De,À,nom,adresse,type,Importance",
        "Asunto,Cuerpo,De,Para,nombre,dirección,tipo,Importancia",
        "Тема,Текст,От,Кому,имя,адрес,тип,Важность",
        "件名,本文,差出人,宛先,名前,アドレス,種類,重要度",
        "Efni,Meginmál,Frá,Viðtakandi,nafn,netfang,tegund,Mikilvægi",
    ],
)
def test_localized_outlook_export(tmp_path, localized_names, name, delimiter):
    subject, body, sender, to, *parts, importance = localized_names.split(",")
    names = [
        subject,
        body,
        *(f"{party}: ({part})" for party in (sender, to, "CC") for part in parts),
        importance,
    ]
    other_cells = ["Cy;Di", "cy@example.net;di@example.net", "SMTP;SMTP", "", "", "", "Normal"]
    rows = [
        names,
        ["The keys to the shed", "Found.\r\n\r\nAnn", "Lee, Ann", "ann@example.org", "SMTP", *other_cells],
        ["", "From: Ed\r\nTo: Bo\r\n\r\nOk", "Bo Ek", EXCHANGE_DN, "EX", *other_cells],
    ]
    content = build_csv(rows, "utf-8-sig", delimiter=delimiter, quoting=csv.QUOTE_ALL)
    first, second = read_messages(tmp_path, content, name)
    assert get_message_fields(first) == (
        "Lee, Ann",
        "ann@example.org",
        "The keys to the shed",
        "Found.\n\nAnn",
    )
    assert get_message_fields(second) == ("Bo Ek", "", "", "From: Ed\nTo: Bo\n\nOk")
    assert first.get_header("to") == '"Cy" <cy@example.net>, "Di" <di@example.net>'
    assert {raw_message.folder for raw_message in write_and_read(tmp_path, name, content)} == {name}


def test_columns_are_detected_when_body_exceeds_sample(tmp_path):
    names = ["Subject", "Body", "From: (Name)", "From: (Address)", "From: (Type)"]
    text = "one, two; three\n" * 6000
    rows = [names, ["Long", text, "Ann", "ann@example.org", "SMTP"]]
    for name, delimiter in (("a.csv", ","), ("a.txt", "\t")):
        (message,) = read_messages(tmp_path, build_csv(rows, delimiter=delimiter), name)
        assert get_message_fields(message) == ("Ann", "ann@example.org", "Long", text.strip())


@pytest.mark.parametrize("header_block", ["", "Betreff:\n{}\nVon:\n{}\nDatum:\n27.03.24, 10:02\n\n"])
@pytest.mark.parametrize(("folder", "size"), [([], []), (["Local Folders/Old mail"], ["2048"])])
def test_headerless_thunderbird_export(tmp_path, header_block, folder, size):
    source_messages = [
        ("The keys to the shed", "Ann <ann@example.org>", "Found."),
        ("Hi", "Bo <bo@example.org>", "Ok"),
    ]
    rows = [
        [
            *folder,
            subject,
            sender,
            "cy@example.net",
            "27.3.2024 10:02",
            " ",
            *size,
            header_block.format(subject, sender) + text,
        ]
        for subject, sender, text in source_messages
    ]
    first, second = read_messages(tmp_path, build_csv(rows))
    assert get_message_fields(first) == ("Ann", "ann@example.org", "The keys to the shed", "Found.")
    assert (get_message_fields(second), second.date) == (
        ("Bo", "bo@example.org", "Hi", "Ok"),
        MARCH_27_TIMESTAMP,
    )


@pytest.mark.parametrize(
    "names",
    [
        "Date sent,Sender name,Sender e-mail address,Email subject,Message body",
        "receivedDateTime,from_name,from_address,subject,body_plain",
        "Timestamp,Name,Email,Subject,Message",
        "Gesendet am,Absender,E-Mail,Betreff,Nachricht",
        "Date d'envoi,Nom de l'expéditeur,Adresse de l'expéditeur,Objet,Corps du message",
        "Fecha de envío,Remitente,Correo,Asunto,Cuerpo del mensaje",
        "Дата,Отправитель,Адрес отправителя,Тема письма,Текст письма",
        "日期,发件人,发件人地址,主题,正文",
        "날짜,보낸 사람,이메일,제목,내용",
    ],
)
def test_localized_column_names(tmp_path, names):
    (message,) = read_messages(
        tmp_path, f"{names}\n27/03/2024 10:02,Ann Lee,ann@example.org,The keys to the shed,Ok\n"
    )
    assert (get_message_fields(message), message.date) == (
        ("Ann Lee", "ann@example.org", "The keys to the shed", "Ok"),
        MARCH_27_TIMESTAMP,
    )


@pytest.mark.parametrize("names", ["", "Tarehe;Mtumaji;Mada;Ujumbe\n", "sep=;\nA;B;C;D\n"])
def test_unrecognized_columns_are_detected_by_content(tmp_path, names):
    row = "27/03/2024 10:02;ann@example.org;Shed keys;They were under the mat, as ever\n"
    (message,) = read_messages(tmp_path, names + row)
    assert get_message_fields(message) == (
        "",
        "ann@example.org",
        "Shed keys",
        "They were under the mat, as ever",
    )
    assert message.date == MARCH_27_TIMESTAMP


def test_prose_resembling_header_row_is_one_message(tmp_path):
    text = "Dear Ann, message, subject\nand the rest, as agreed, follow"
    assert [message.text for message in read_messages(tmp_path, text, "a.txt")] == [text]


def test_sep_directive_sets_delimiter(tmp_path):
    (message,) = read_messages(tmp_path, "sep=^\nsubject^body\nKeys^Found, at last; thanks\n")
    assert get_message_fields(message)[2:] == ("Keys", "Found, at last; thanks")


@pytest.mark.parametrize(
    ("names", "spam", "ham"),
    [
        ("Nachricht,Klasse", "Spam", "Kein Spam"),
        ("Texte,Catégorie", "Indésirable", "Légitime"),
        ("Mensaje,Es spam", "VERDADERO", "FALSO"),
        ("Inhalt,Spam?", "ja", "nein"),
        ("Сообщение,Метка", "СПАМ", "не спам"),
        ("内容,标签", "垃圾邮件", "正常"),
        ("Ujumbe,Aina", "correo no deseado", "deseado"),
        ("Subject,Label", "1", "0"),
    ],
)
def test_localized_labels(tmp_path, names, spam, ham):
    results = write_and_read(tmp_path, "a.csv", f"{names}\nWin now,{spam}\nNachricht,{ham}\n".encode())
    assert [infer_folder_label(raw_message.folder) for raw_message in results] == ["spam", "ham"]


@pytest.mark.parametrize(
    ("cell", "expected_text"),
    [
        ("<!DOCTYPE html><style>p {color: red}</style><p>Café &amp; cake", "Café & cake"),
        ('<html><meta charset="windows-1252"><body>Café</body></html>', "Café"),
        ('<div dir="ltr">Tea <b>now</b></div>', "Tea now"),
        ("Tea<br />now", "Tea\nnow"),
        ("Subject: Tea\n<html><body>Now</body></html>", "Now"),
        *((plain, plain) for plain in ("Use <br> or <p> here", "<ann@example.org> wrote", "<3 u, a<b")),
    ],
)
def test_html_cells_are_distinguished_from_plain_text(tmp_path, cell, expected_text):
    (message,) = read_messages(tmp_path, build_csv([["label", "body"], ["ham", cell]]))
    assert message.text.strip() == expected_text


def test_html_column_replaces_empty_body(tmp_path):
    parsed_messages = read_messages(tmp_path, "body_html,body_text\n<p>Tea at four</p>,Tea\n<p>Cake</p>,\n")
    assert [message.text.strip() for message in parsed_messages] == ["Tea", "Cake"]


def test_complete_message_in_cell_keeps_its_headers(tmp_path):
    message_source = "Message-ID: <1@example.org>\nFrom: Ann <ann@example.org>\nSubject: Keys\n\nFound."
    rows = [["when", "message"], ["2024-03-27", message_source], ["2024-03-27", "Subject: Tea\nAt four"]]
    first, second = read_messages(tmp_path, build_csv(rows))
    assert (get_message_fields(first), get_message_fields(second)[2:]) == (
        ("Ann", "ann@example.org", "Keys", "Found."),
        ("Tea", "At four"),
    )


@pytest.mark.parametrize(
    "table",
    [
        "Rfc822MessageId,GmailMessageId,Labels,From,Subject\n1@b.example,17,^SPAM,a@b.example,Win it now",
        "Email,AccountStatus,SuccessCount,MessageErrorCount\nTotals,,2,0\na@example.org,Success,2,0",
        "Item Identity,Subject or Title,Sender or Created by,Original Path\n7,Keys,Ann,Top of Store/Old",
        "Received,SenderAddress,RecipientAddress,Subject,Status\n2024-03-27,a@b.example,c@d.example,Hi,Ok",
        "time,from,to,subject,action,size\n2024-03-27,a@example.org,b@example.org,Win it all now,spam,120",
        "time,queue id,from,to,status,reply\n2024-03-27,4F,a@b.example,c@d.example,sent,250 Ok: queued as 4F",
        "Von;Betreff;Erhalten;Größe;Kategorien\nAnn Lee;Der Schlüssel ist da;27.03.2024;12 KB;Rote Kategorie",
        "time,from,to,status,message\n2024-03-27,a@b.example,c@d.example,sent,250 2.0.0 Ok",
        "thread id,labels,from,subject\n1,INBOX,a@b.example,Shed keys\n2,SPAM,c@d.example,Win it now",
        "Location,Subject/Title,Sender/Author,Size (KB)\na@b.example,Keys to the shed,Ann Lee,12",
        "Sender,Recipient,Subject,Status,Details\na@b.example,c@d.example,Hi,Sent,It reached the inbox",
        "From,Subject,Date\nann@example.org,The keys to the shed,2024-03-27",
        "The keys to the shed,Ann <ann@example.org>,cy@example.net,3/27/2024 10:02, ,2048,",
    ],
)
def test_mail_index_is_skipped_without_column_override(tmp_path, table):
    (issue,) = write_and_read(tmp_path, "a.csv", table.encode())
    assert "index" in issue.reason and not issue.is_failure
    assert filter_messages(
        write_and_read(tmp_path, "a.csv", table.encode(), columns=ColumnMapping(0, None, None, False))
    )


@pytest.mark.parametrize(
    "table",
    [
        "subject\nWin it now",
        "id,label,data\n1,spam,Win it now",
        "id,subject,date\n1,Win it now,2024-03-27",
        "message_id,from,to,date,subject,size,label\n1,a@b.example,c@d.example,2024-03-27,Win it now,9,spam",
        "from,to,status,message id,body\n+4412,+4413,delivered,7,Win it now",
        "from,date,words\na@example.org,2024-03-27,Win it now",
        "a@example.org,2024-03-27,Win it now",
        "from,subject,date,preview\na@example.org,Hello,2024-03-27,Win it now",
    ],
)
def test_subjects_and_short_texts_are_imported(tmp_path, table):
    (message,) = read_messages(tmp_path, table)
    assert message.text.strip() == "Win it now"
