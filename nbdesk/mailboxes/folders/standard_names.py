"""Localized names of standard mail folders and Gmail labels, for both files and IMAP servers."""

import re
import unicodedata
from functools import lru_cache

from nbdesk.core.enums import FolderRole


@lru_cache(maxsize=1 << 14)
def normalize_name(name: str) -> str:
    """Return `name` as the tables store it: case-folded, without accents, digits or punctuation."""
    unaccented = "".join(
        character
        for character in unicodedata.normalize("NFKD", name.casefold())
        if not unicodedata.combining(character)
    )
    # The Turkish dotless i has the same upper case as i.
    return " ".join(re.findall(r"[^\W\d_]+", unaccented.replace("ı", "i")))


def parse_name_list(text: str) -> tuple[str, ...]:
    """Return the normalized names in the comma-separated `text`."""
    return tuple(normalize_name(name) for name in text.split(","))


# Ordered by frequency. The order breaks ties between two server folders with the same role.
NAMES_BY_ROLE = {
    FolderRole.INBOX: parse_name_list("""
        inbox, posteingang, boîte de réception, courrier entrant, bandeja de entrada, recibidos,
        safata d'entrada, posta in arrivo, caixa de entrada, a receber, postvak in, inkorg, inkorgen,
        innboks, indbakke, saapuneet, postilaatikko, odebrane, skrzynka odbiorcza, doručená pošta,
        doručené, beérkezett üzenetek, beérkező levelek, mesaje primite, ulazna pošta, pristigla pošta,
        prejeto, gelen kutusu, εισερχόμενα, входящие, вхідні, входяща поща, דואר נכנס, البريد الوارد,
        علبة الوارد, इनबॉक्स, กล่องจดหมาย, กล่องขาเข้า, hộp thư đến, kotak masuk, 收件箱, 收件匣,
        受信トレイ, 受信箱, 받은편지함, 받은 편지함, 받은메일함, inkassie, posti i ardhur, kutia hyrëse,
        sarrera-ontzia, sarrerako ontzia, postkast, sisendkaust, iesūtne, gautieji, gauti, gauta,
        pósthólf, innhólf, mewnflwch, blwch derbyn, bosca isteach, peti masuk, kikasha, primljeno,
        prijemno sanduče, примљене, примљено, пријемно сандуче, приемно сандаче, уваходныя, кіріс,
        gələnlər, gələnlər qutusu, შემოსულები, մուտքի արկղ, صندوق ورودی, ان باکس, ইনবক্স, இன்பாக்ஸ்,
        ఇన్‌బాక్స్, ഇൻബോക്സ്, ಇನ್‌ಬಾಕ್ಸ್, ઇનબૉક્સ, innboksen, saabunud kirjad, doručená, bejövő üzenetek,
        primite, вхідні повідомлення, الوارد, входящи, příchozí pošta, érkezettek, gauti laiškai,
        ienākošās, hộp thư, postfek yn, ഇന്‍ബോക്സ്"""),
    FolderRole.JUNK: parse_name_list("""
        junk, spam, junk email, junk e-mail, junk mail, bulk mail, spams, junkmail, junkemail, spambox,
        caughtspam, spamverdacht, unerwünscht, courrier indésirable, indésirables, indésirable, pourriel,
        pourriels, correo no deseado, no deseado, correo basura, correu brossa, posta indesiderata,
        indesiderata, lixo eletrônico, lixo electrónico, e-mail de lixo, ongewenste e-mail, ongewenst,
        ongewenste berichten, skräppost, skräp, søppelpost, søppel-e-post, uønsket post, uønsket mail,
        uønsket e-post, uønsket e-mail, uønsket, roskaposti, wiadomości-śmieci, niechciane,
        nevyžádaná pošta, nevyžádaná, nevyžiadaná pošta, levélszemét, e-mail nedorit,
        mesaje nesolicitate, neželjena pošta, bezvrijedna e-pošta, neželena pošta, vsiljena pošta,
        istenmeyen, istenmeyen e-posta, gereksiz, gereksiz e-posta, önemsiz e-posta, ανεπιθύμητα,
        ανεπιθύμητη αλληλογραφία, спам, нежелательная почта, небажана пошта, нежелана поща, ספאם,
        דואר זבל, الرسائل غير المرغوب فيها, البريد الإلكتروني غير الهام, स्पैम, จดหมายขยะ, อีเมลขยะ,
        สแปม, thư rác, email sampah, 垃圾邮件, 垃圾郵件, 迷惑メール, 스팸, 스팸함, 스팸메일함,
        스팸편지함, 정크 메일, strooipos, gemorspos, rämpspost, mēstules, šlamštas, brukalas, ruslpóstur,
        sbam, turscar, barua taka, zabor-posta, spama, correo lixo, nepoželjna pošta, neželjeno,
        непожељне, непожељна пошта, სპამი, սպամ, هرزنامه, اسپام, স্প্যাম, ஸ்பேம், స్పామ్, സ്‌പാം,
        ಸ್ಪ್ಯಾಮ್, સ્પામ, स्पॅम, رسائل غير مرغوب فيها, correio não solicitado, thư spam,
        迷惑メールフォルダ, غير المرغوب, rämps, זבל, kéretlen, 스팸 편지함, neželena sporočila,
        กล่องจดหมายขยะ, جنک میل, bulk"""),
    FolderRole.SENT: parse_name_list("""
        sent, sent items, sent mail, sent messages, sentmail, sentitems, sentbox, gesendet,
        gesendete elemente, gesendete objekte, gesendete nachrichten, envoyés, éléments envoyés,
        messages envoyés, enviados, elementos enviados, enviats, posta inviata, inviata, inviati,
        itens enviados, enviadas, e-mails enviados, correio enviado, verzonden, verzonden items,
        verzonden berichten, skickat, skickade, skickade objekt, sendt, sendte elementer, sendt post,
        sendt e-post, sendte mails, lähetetyt, lähetetyt viestit, wysłane, elementy wysłane,
        odeslaná pošta, odeslané, odoslaná pošta, odoslané, elküldött elemek, elküldött levelek,
        elküldött üzenetek, trimise, mesaje trimise, elemente trimise, poslano, poslane stavke,
        gönderilmiş öğeler, gönderilmiş postalar, gönderilenler, απεσταλμένα, отправленные, надіслані,
        изпратени, נשלחו, דואר שנשלח, פריטים שנשלחו, البريد المرسل, العناصر المرسلة, भेजे गए, ส่งแล้ว,
        đã gửi, thư đã gửi, terkirim, item terkirim, 已发送, 已发送邮件, 已发邮件, 寄件備份, 送信済み,
        送信済みアイテム, 送信済みメール, 送信済みトレイ, 보낸편지함, 보낸 편지함, 보낸메일함, gestuur,
        të dërguara, bidalita, bidalitakoak, saadetud, nosūtītie, nosūtītās, išsiųsti, išsiųstieji,
        išsiųsta, anfonwyd, seolta, dihantar, zilizotumwa, naipadala, poslato, послате, послато,
        испратено, адпраўленыя, жіберілген, göndərilənlər, გაგზავნილი, ուղարկված, ارسال‌شده, ارسال شده,
        পাঠানো হয়েছে, அனுப்பியவை, पाठवलेले, भेजे गए मेल, נשלח, المرسلة, تم الإرسال, elküldött, elküldve,
        gönderildi, gönderilen, gönderilmiş, envoyé, enviado, inviato, lähetetty, σταλμένα, отправлено,
        надіслано, 已傳送, 已寄出, 寄件備份匣, المرسل, भेजा गया, küldöttek, išsiųsti laiškai, пратени"""),
    FolderRole.DRAFTS: parse_name_list("""
        drafts, draft, outbox, unsent, unsent messages, templates, entwürfe, entwurf, postausgang,
        vorlagen, brouillons, brouillon, boîte d'envoi, modèles, borradores, borrador, bandeja de salida,
        plantillas, esborranys, bozze, posta in uscita, rascunhos, rascunho, caixa de saída, concepten,
        postvak uit, utkast, utkorgen, utboks, kladd, kladder, udbakke, luonnokset, lähtevät,
        wersje robocze, kopie robocze, szkice, skrzynka nadawcza, koncepty, pošta k odeslání,
        piszkozatok, ciorne, schițe, skice, osnutki, taslaklar, giden kutusu, πρόχειρα, εξερχόμενα,
        черновики, исходящие, чернетки, вихідні, чернови, טיוטות, المسودات, علبة الصادر, ड्राफ़्ट,
        ร่างจดหมาย, thư nháp, draf, 草稿, 草稿箱, 发件箱, 寄件匣, 下書き, 送信トレイ, 임시보관함,
        임시 보관함, 보낼 편지함, konsepte, zirriborroak, mustandid, melnraksti, juodraščiai, drög,
        drafftiau, dréachtaí, rasimu, mga draft, nacrti, недовршене, нацрти, чарнавікі, qaralamalar,
        მონახაზები, սևագրեր, پیش‌نویس‌ها, খসড়া, வரைவுகள், मसुदे, مسودات, bozza, koncept, piszkozat,
        taslak, черновик, wersja robocza, luonnos, mesaje nefinalizate, bản nháp, 草稿匣, rozepsané,
        konsep, uzmetumi, ڈرافٹ"""),
    FolderRole.TRASH: parse_name_list("""
        trash, deleted items, deleted messages, deleted, bin, wastebasket, papierkorb, gelöscht,
        gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés, papelera,
        elementos eliminados, paperera, cestino, posta eliminata, lixeira, lixo, itens excluídos,
        itens eliminados, prullenbak, prullenmand, verwijderde items, papperskorg, papperskorgen,
        borttaget, borttagna objekt, papirkurv, slettede elementer, slettet post, roskakori, poistetut,
        kosz, elementy usunięte, koš, odstraněná pošta, odstránené položky, kuka, törölt elemek,
        coș de gunoi, elemente șterse, otpad, izbrisane stavke, smetnjak, çöp kutusu, çöp,
        silinmiş öğeler, κάδος απορριμμάτων, διαγραμμένα, корзина, удалённые, кошик, видалені, кошче,
        אשפה, פריטים שנמחקו, المهملات, العناصر المحذوفة, ट्रैश, ถังขยะ, thùng rác, sampah, 已删除,
        已删除邮件, 废件箱, 垃圾桶, 刪除的郵件, ゴミ箱, ごみ箱, 削除済みアイテム, 휴지통, 지운 편지함,
        asblik, koshi, zakarrontzia, papeleira, prügikast, miskaste, šiukšliadėžė, šiukšlinė, rusl,
        sbwriel, bruscar, tupio, basurahan, smeće, отпад, корпа, сметніца, себет, zibil qutusu,
        წაშლილები, աղբարկղ, حذف‌شده‌ها, سطل زباله, ট্র্যাশ, कचरा, سلة المهملات, סל המיחזור,
        caixote do lixo, reciclagem, κάδος, 回收站, 已刪除, slettet, smeti, смеће, gunoi, papīrgrozs,
        tong sampah, रद्दी, زباله‌دان"""),
    FolderRole.ARCHIVE: parse_name_list("""
        archive, archives, archived, archiv, archiviert, archivés, archivo, archivados, archivado, arxiu,
        archivio, archiviati, arquivo, arquivo morto, arquivados, arquivadas, archief, gearchiveerd,
        arkiv, arkiverat, arkiverade, arkivert, arkiveret, arkisto, arkistoitu, archiwum, zarchiwizowane,
        archivováno, archívum, archivált, arhivă, arhivate, arhiv, arşiv, arşivlendi, αρχειοθήκη, архив,
        архивированные, архів, ארכיון, الأرشيف, lưu trữ, arsip, 归档, 已归档, 存档, 封存, 已封存,
        アーカイブ, アーカイブ済み, 보관함, 보관처리됨, argief, artxibatuta, arhiveeritud, arhivēts,
        archyvuota, archyvas, arhivirano, archivované, archivé, archiviato, arquivado, arxivats,
        arkistoidut, diarsipkan, diarkibkan, заархивировано, в архиве, заархівовано, архивирани,
        αρχειοθετημένα, αρχειοθετήθηκε, בארכיון, مؤرشفة, بایگانی, đã lưu trữ, เก็บถาวร, arşivlenmiş,
        arşivlenen"""),
}

GMAIL_PARENT_NAMES = ("[Gmail]", "[Google Mail]")
"""The parent level of Gmail's system folders, not normalized."""

ALL_MAIL_NAMES = parse_name_list("""
    all mail, alle nachrichten, tous les messages, todos, tutti i messaggi, todos os e-mails,
    todo o correio, alle e-mail, alle berichten, alla mail, wszystkie, všechny zprávy,
    összes levél, tüm postalar, вся почта, уся пошта, 所有邮件, 全部郵件, すべてのメール, 전체보관함,
    all e-post, alle mails, kaikki viestit, všetky správy, toate mesajele, tots els missatges,
    όλα τα μηνύματα, цялата поща, כל הדואר, كل البريد, tất cả thư, semua email, 所有郵件""")
STARRED_NAMES = parse_name_list("""
    starred, flagged, markiert, suivis, messages suivis, suivi, destacados, destacado, destacats,
    speciali, speciale, com estrela, marcados com estrela, met ster, gester, stjärnmärkt,
    stjernemerket, stjernemarkeret, tähdellä merkityt, oznaczone gwiazdką, s hvězdičkou,
    csillagozott, cu stea, yıldızlı, με αστέρι, помеченные, із зірочкою, berbintang, 已加星标, 已加星號,
    スター付き, 별표편지함, tärniga, pažymėta žvaigždute, s hviezdičkou, z zvezdico, sa zvjezdicom,
    са звездицом, със звезда, stjörnumerkt, naka-star, dibintangi, có gắn dấu sao,
    được gắn dấu sao, ติดดาว, מסומן בכוכב, المميزة بنجمة, तारांकित, 已加上星號, 별표, ستاره‌دار""")
_IMPORTANT_NAMES = parse_name_list("""
    important, wichtig, importants, importante, importantes, importanti, belangrijk, viktigt,
    viktig, vigtig, vigtigt, tärkeä, tärkeät, ważne, důležité, fontos, önemli, σημαντικά, важное,
    важные, важливі, חשוב, مهم, quan trọng, penting, 重要, 重要邮件, 重要郵件, 중요, belangrik, oluline,
    svarīgi, svarīgs, svarbu, svarbūs, dôležité, pomembno, važno, важно, важливо, mikilvægt,
    viktige, viktiga, vigtige, mahalaga, muhimu, สำคัญ, مهمة, महत्वपूर्ण, ज़रूरी, 중요편지함""")
VIRTUAL_FOLDER_NAMES = (*ALL_MAIL_NAMES, *STARRED_NAMES, *_IMPORTANT_NAMES)
"""Folders and Gmail labels that list messages which are stored in other folders."""

READ_LABELS = parse_name_list("""
    opened, geöffnet, ouvert, ouverts, abierto, abiertos, aperto, aperti, aberto, aberta, abertas,
    geopend, öppnat, öppnade, åpnet, åbnet, avattu, otwarte, otevřeno, otevřené, megnyitva, deschise,
    açıldı, открытые, відкриті, đã mở, dibuka, 已打开, 已開啟, 開封済み, 열림, oopgemaak, obert, oberts,
    abertos, avatud, atvērts, atidaryta, otvorené, odprto, otvoreno, отворено, отворени, открыто,
    відкрито, deschis, megnyitott, avatut, açılmış, açılan, ανοιγμένα, ανοίχτηκε, נפתח, נפתחו, مفتوحة,
    تم فتحها, باز شده, खोला गया, เปิดแล้ว, 열어봄""")
UNREAD_LABELS = parse_name_list("""
    unread, ungelesen, non lus, non lu, no leídos, no leído, da leggere, non letti, não lida, não lidas,
    não lido, ongelezen, oläst, olästa, ulest, ulæst, ulæste, lukematon, lukemattomat, nieprzeczytane,
    nepřečtené, olvasatlan, necitite, okunmamış, μη αναγνωσμένα, непрочитанные, непрочитані, chưa đọc,
    belum dibaca, 未读, 未讀取, 未読, 읽지않음, ongelees, no llegits, non letto, não lidos, lugemata,
    nelasīts, nelasītie, neskaityta, neskaityti, neprečítané, neprebrano, nepročitano, непрочитано,
    непрочетени, непрочитане, ólesið, necitit, okunmadı, לא נקרא, לא נקראו, غير مقروءة, غير المقروءة,
    خوانده‌نشده, अपठित, नहीं पढ़ा गया, ยังไม่อ่าน, ยังไม่ได้อ่าน, 未讀, 읽지 않음""")
READ_STATE_LABELS = (*READ_LABELS, *UNREAD_LABELS)
"""The Takeout labels that record the read flag."""

CATEGORY_PREFIXES = parse_name_list("""
    category, kategorie, catégorie, categoría, categorie, kategori, kategoria, kategorija, kategooria, luokka,
    flokkur, κατηγορία, категория, категорія, категорија, קטגוריה, קטגוריית, فئة, الفئة, دسته""")
"""The first word of Takeout's labels for Gmail's Inbox tabs."""
CATEGORY_SUFFIXES = parse_name_list("kategorisi, kategória")
"""The same word in languages that put it last."""
CATEGORY_AFFIXES = parse_name_list("类别, 類別, カテゴリ, 카테고리, หมวดหมู่, danh mục, श्रेणी")
"""The same word in languages that put it at either end, possibly without a space."""

TAKEOUT_MAIL_NAMES = parse_name_list("""
    mail, gmail, e-mail, email, e-post, courrier, messagerie, correo, correu, correio, posta, poczta,
    sähköposti, levelezés, почта, пошта, поща, αλληλογραφία, דואר, البريد, بريد, मेल, อีเมล, thư, 邮件, 郵件,
    メール, 메일""")
"""Names of the Takeout directory that contains the mbox files."""

HAM_NAMES = parse_name_list("""
    ham, hams, not spam, non spam, no spam, notspam, nonspam, nospam, not junk, non junk, notjunk, nonjunk,
    legit, legitimate, easyham, hardham, kein spam, не спам""")
NOT_JUNK_NAMES = parse_name_list(
    "keep, good, clean, cleaned, wanted, normal, unsure, false positives, false positive"
)
"""Folders that exclude spam but do not imply a ham label."""
MAILING_LIST_NAMES = parse_name_list("list, lists, mailing list, mailing lists, newsgroups")
"""A subfolder of these that is named spam contains discussion of spam."""

_FILLER_WORDS = parse_name_list(
    "easy, hard, mail, mails, email, emails, e, messages, folder, train, training, test, learn"
)


def strip_filler_words(name: str) -> str:
    """Return the normalized `name` without the words that data sets add, as in easy_ham or spam-train."""
    return " ".join(word for word in normalize_name(name).split() if word not in _FILLER_WORDS)


def is_ham_name(name: str) -> bool:
    """Return whether the whole folder `name`, ignoring filler words, is a term for ham."""
    return normalize_name(name) in HAM_NAMES or strip_filler_words(name) in HAM_NAMES


_JUNK_NAMES = "|".join(map(re.escape, NAMES_BY_ROLE[FolderRole.JUNK]))
# Thai, Chinese, Japanese and Korean do not put spaces around a word.
_UNSPACED_JUNK_NAMES = "|".join(name for name in NAMES_BY_ROLE[FolderRole.JUNK] if name[0] >= "\u0e00")
_JUNK_TERM = rf"(?:\b(?:{_JUNK_NAMES})\b|{_UNSPACED_JUNK_NAMES}|spam|спам|junk\b|\bjunk(?:ed|box|folder))"
_NEGATIONS = "|".join(
    parse_name_list("""
    not, non, no, isn't, kein, keine, nicht, pas, não, geen, niet, inte, ej, ikke, ei, nie, není, nem, nu,
    не, όχι, לא, ليس, bukan, không phải""")
)
_NEGATED_JUNK_TERM = re.compile(
    rf"(?:\b(?:{_NEGATIONS}) ?(?:(?:a|de|du|e|es|to) )?|非|不是|ไม่ใช่){_JUNK_TERM}"
    rf"|{_JUNK_TERM} ?(?:{'|'.join(parse_name_list('değil, 아님, ではない'))})"
)
_JUNK_MENTION = re.compile(_JUNK_TERM)
_HAM_MENTION = re.compile(r"\b(?:ham|false positives?)$")


def _split_words(name: str) -> str:
    """Return `normalize_name(name)`, with camel case split as well."""
    return normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def negates_junk(name: str) -> bool:
    """Return whether `name` declares its mail not to be spam, as "Not spam" and "sa-learn-ham" do."""
    text = _split_words(name)
    return bool(_NEGATED_JUNK_TERM.search(text) or _HAM_MENTION.search(text))


def mentions_junk(name: str) -> bool:
    """Return whether `name` contains a term for spam in any supported language, negated or not."""
    return bool(_JUNK_MENTION.search(_split_words(name)))


def is_gmail_all_mail(server_name: str) -> bool:
    """Return whether the IMAP folder `server_name` is Gmail's All Mail, the only folder of archived mail."""
    parent, _, name = server_name.partition("/")
    return parent in GMAIL_PARENT_NAMES and normalize_name(name) in ALL_MAIL_NAMES
