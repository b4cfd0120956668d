"""Mapping a table's column names, in the main languages, to column roles."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache

from nbdesk.mail.word_splitting import split_words

_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_MAX_NAME_LENGTH = 60


class ColumnRole(Enum):
    """The content that a column's name indicates."""

    TEXT = auto()
    HTML = auto()
    """An HTML body, in addition to or instead of the plain text."""
    MAIL = auto()
    """A name such as "email", which denotes the body in some tables and an address in others."""
    SUBJECT = auto()
    LABEL = auto()
    CATEGORY = auto()
    """A name such as "type", which denotes labels in some tables."""
    SENDER = auto()
    NAME = auto()
    RECIPIENT = auto()
    DATE = auto()
    RECEIVED_DATE = auto()
    TIME = auto()
    OTHER = auto()
    """Addresses and dates other than the message's sender, recipients and date."""


def make_key(text: str) -> str:
    """Return the lookup key of `text`: its words joined, without case, accents or punctuation."""
    return "".join(split_words(text))


def make_keys(names: str) -> frozenset[str]:
    """Return the lookup keys of the comma-separated `names`."""
    return frozenset(map(make_key, names.split(",")))


_NAMES_BY_ROLE = {
    ColumnRole.TEXT: """
        text, texts, body, content, contents, message, messages, msg, sms, v2, plain text, text body,
        body text, text content, body content, emailtext, mailtext, messagetext, msgtext, smstext, emailbody,
        mailbody, messagebody, msgbody, emailcontent, mailcontent, messagecontent, inhalt, nachricht,
        nachrichtentext, textkörper, texte, corps, contenu, texto, cuerpo, contenido, mensaje, testo, corpo,
        contenuto, messaggio, conteúdo, mensagem, tekst, inhoud, bericht, hoofdtekst, berichttekst, brödtext,
        innehåll, meddelande, brødtekst, innhold, indhold, melding, meddelelse, besked, teksti, viesti,
        sisältö, treść, wiadomość, tělo, obsah, zpráva, správa, szöveg, törzs, tartalom, üzenet, mesaj,
        conținut, poruka, metin, gövde, içerik, ileti, κείμενο, σώμα, μήνυμα, περιεχόμενο, текст, тело,
        сообщение, содержание, содержимое, повідомлення, вміст, съобщение, תוכן, גוף, הודעה, טקסט, نص, النص,
        الرسالة, نص الرسالة, المحتوى, متن, پیام, संदेश, पाठ, ข้อความ, เนื้อหา, nội dung, tin nhắn, isi, teks,
        pesan, 正文, 内容, 內容, 內文, 文本, 邮件正文, 邮件内容, 郵件內容, 短信, 短信内容, 消息, 訊息, 本文,
        テキスト, メッセージ, メール本文, 본문, 내용, 메시지, 텍스트""",
    ColumnRole.HTML: "html, html body, body html, html content, content html, html text, text html",
    ColumnRole.MAIL: """
        mail, email, email address, address, adresse, courriel, correo, correo electrónico, posta, e-post,
        почта, письмо, 邮件, 邮箱, 郵件, メール, メールアドレス, 이메일""",
    ColumnRole.SUBJECT: """
        subject, emailsubject, mailsubject, subject line, subj, title, betreff, titel, objet, sujet, titre,
        asunto, título, assumpte, oggetto, titolo, assunto, onderwerp, ämne, emne, aihe, otsikko, temat,
        tytuł, předmět, predmet, tárgy, subiect, konu, başlık, θέμα, тема, заголовок, נושא, الموضوع, موضوع,
        विषय, เรื่อง, หัวเรื่อง, chủ đề, tiêu đề, subjek, perihal, judul, 主题, 主題, 主旨, 标题, 標題,
        邮件主题, 件名, 題名, タイトル, 제목""",
    ColumnRole.LABEL: """
        label, labels, label num, class, classes, target, targets, spam label, spam class, spam ham, ham spam,
        v1, y, classification, klasse, klassifizierung, etikett, kennzeichnung, étiquette, classe, libellé,
        etiqueta, clase, clasificación, etichetta, classificazione, rótulo, classificação, etiket, etykieta,
        klasa, štítek, třída, címke, etichetă, sınıf, luokka, ετικέτα, метка, класс, мітка, клас, תווית,
        التصنيف, تصنيف, برچسب, लेबल, nhãn, kelas, 标签, 標籤, 标记, ラベル, 라벨, 레이블""",
    ColumnRole.CATEGORY: """
        category, type, kategorie, typ, art, catégorie, categoría, tipo, soort, kategori, kategoria, rodzaj,
        tür, κατηγορία, категория, категорія, тип, סוג, النوع, الفئة, loại, jenis, 类别, 類別, 分类, 分類,
        类型, 種類, 種別, カテゴリ, 분류, 구분, 유형""",
    ColumnRole.SENDER: """
        from, sender, author, sent by, von, absender, absenderadresse, absendername, de, expéditeur,
        remitente, da, mittente, remetente, van, afzender, från, avsändare, fra, avsender, afsender,
        lähettäjä, od, nadawca, odesílatel, odosielateľ, feladó, de la, expeditor, pošiljatelj, kimden,
        gönderen, από, αποστολέας, от, от кого, отправитель, від, відправник, подател, מאת, שולח, من, المرسل,
        فرستنده, प्रेषक, จาก, ผู้ส่ง, từ, người gửi, dari, pengirim, 发件人, 发信人, 发送者, 发件人地址,
        发件人邮箱, отправителя, nadawcy,
        寄件者, 寄件人, 差出人, 送信者, 送信元, 보낸 사람, 보낸이, 발신자""",
    ColumnRole.NAME: """name, nom, nombre, nome, naam, namn, navn, nimi, nazwa, jméno, имя,
        姓名, 名前, 氏名, 이름""",
    ColumnRole.RECIPIENT: """
        to, recipient, recipients, to recipients, receiver, an, empfänger, destinataire, destinataires,
        para, destinatario, destinatari, aan, ontvanger, till, mottagare, til, mottaker, modtager,
        vastaanottaja, do, odbiorca, adresat, komu, příjemce, címzett, către, kime, alıcı, προς, кому,
        получатель, одержувач, до, אל, إلى, المستلم, ถึง, đến, người nhận, kepada, penerima, 收件人, 收件者,
        宛先, 受信者, 받는 사람, 수신자""",
    ColumnRole.DATE: """
        date, date time, timestamp, sent, date sent, sent date, sent time, time sent, sent date time,
        send date, unix time, epoch, datum, gesendet, sendedatum, zeitstempel, datum uhrzeit, envoyé,
        date envoi, date heure, horodatage, fecha, enviado, fecha envío, fecha hora, data, inviato,
        data invio, data ora, data envio, data hora, verzonden, skickat, dato, sendt, päivämäärä, päiväys,
        lähetetty, wysłano, odesláno, elküldve, tarih, ημερομηνία, дата, отправлено, дата отправки,
        дата время, надіслано, תאריך, التاريخ, تاريخ, تاریخ, दिनांक, तारीख, วันที่, ngày, ngày gửi, tanggal,
        日期, 发送时间, 发送日期, 寄件日期, 日付, 日時, 送信日時, 送信日, 날짜, 일시, 보낸 날짜""",
    ColumnRole.RECEIVED_DATE: """
        received, date received, received date, received time, time received, received date time, created,
        erhalten, empfangen, reçu, recibido, ricevuto, recebido, ontvangen, mottaget, mottatt, modtaget,
        vastaanotettu, otrzymano, přijato, alındı, получено, отримано, 接收时间, 收到日期, 受信日時, 受信日,
        받은 날짜""",
    ColumnRole.TIME: """
        time, zeit, uhrzeit, heure, hora, ora, tijd, tid, klockslag, aika, godzina, czas, čas, idő, saat, ώρα,
        время, час, שעה, الوقت, समय, เวลา, giờ, waktu, jam, 时间, 時間, 時刻, 시간""",
}
_ROLE_BY_KEY = {name: role for role, names in _NAMES_BY_ROLE.items() for name in make_keys(names)}
# Words that do not change a name's role, as in "Sender email address" and "Cuerpo del mensaje".
_STOP_WORDS = make_keys("""
    e, mail, email, message, msg, sms, nachricht, mensaje, messaggio, mensagem, courriel, correo, письма,
    сообщения, wiadomości, zprávy, name, nom, nombre, nome, naam, имя, address, addr, adresse, adres,
    dirección, indirizzo, endereço, адрес, plain, full, raw, utc, gmt, of, the, at, on, and, am, der, des,
    und, d, de, du, l, le, et, del, el, y, di, da, do, em, и""")
_OTHER_ROLE_WORDS = make_keys("""
    cc, bcc, cci, cco, ccn, kopie, copie, копия, reply, account, mailbox, owner, custodian, id, modified,
    updated, edited, exported, labelled, labeled, annotated, annotator, reviewed, reviewer, due, expires""")
_OUTLOOK_PARTY_COLUMN = re.compile(r"(.+?) ?: ?\(.+\)")


@lru_cache(maxsize=1024)
def get_column_role(name: str) -> ColumnRole | None:
    """Return the role of a column called `name`, or None if the name is not recognized."""
    words = split_words(_CAMEL_CASE.sub(" ", name[:_MAX_NAME_LENGTH]))
    if role := _ROLE_BY_KEY.get("".join(words)) or _ROLE_BY_KEY.get(
        "".join(word for word in words if word not in _STOP_WORDS)
    ):
        return role
    first_name, *alternative_names = re.split(r"/| or ", name)  # As in "Subject/Title".
    if alternative_names and (role := get_column_role(first_name)) in (ColumnRole.SUBJECT, ColumnRole.SENDER):
        return role
    return ColumnRole.OTHER if _OTHER_ROLE_WORDS.intersection(words) else None


def get_column_roles(names: list[str]) -> list[ColumnRole | None]:
    """Return the role of each column in the header row `names`, using Outlook's column order too."""
    roles = [get_column_role(name[:_MAX_NAME_LENGTH]) for name in names]
    # In every language, Outlook writes the subject, the body, and then three columns per party,
    # as in "From: (Name)", "From: (Address)" and "From: (Type)".
    indices_by_party: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        if match := _OUTLOOK_PARTY_COLUMN.fullmatch(
            unicodedata.normalize("NFKC", name[:_MAX_NAME_LENGTH]).strip()
        ):
            indices_by_party.setdefault(match[1], []).append(index)
    positional_roles = iter((ColumnRole.SENDER, ColumnRole.RECIPIENT))
    for party_name, indices in indices_by_party.items():
        positional_role = next(positional_roles, ColumnRole.OTHER)
        if len(indices) == 3:
            role = get_column_role(party_name) or positional_role
            type_indices = [
                index
                for index in indices
                if get_column_role(names[index].rpartition("(")[2]) is ColumnRole.CATEGORY
            ]
            for index in indices:
                roles[index] = ColumnRole.OTHER if index == (type_indices or indices)[-1] else role
            if positional_role is ColumnRole.SENDER and indices[0] == 2:
                roles[:2] = roles[0] or ColumnRole.SUBJECT, roles[1] or ColumnRole.TEXT
    return roles
