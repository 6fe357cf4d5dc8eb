"""What a folder's name says about the mail in it, in the languages and spellings of common mail programs."""

import re
import unicodedata
from typing import Literal

# "sent" only shows whom the user writes to. "aside" is deleted or drafted, or in a folder whose name leaves doubt.
Kind = Literal["ham", "spam", "sent", "aside", "unknown"]


def plain(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", name).casefold())).strip()


def _names(text: str) -> frozenset[str]:
    return frozenset(map(plain, text.split(",")))


JUNK = _names("""
    junk, junk e-mail, junk email, junk mail, junkmail, junk-e-mail, spam, spams, bulk, bulk mail, spamverdacht,
    unerwünscht, courrier indésirable, indésirables, indésirable, pourriel, pourriels, correo no deseado, no deseado,
    correo basura, posta indesiderata, indesiderata, lixo eletrônico, lixo eletrónico, lixo electrónico, ongewenste
    e-mail, ongewenst, skräppost, uønsket mail, uønsket e-mail, søppelpost, roskaposti, wiadomości-śmieci, niechciane,
    nevyžádaná pošta, levélszemét, gereksiz e-posta, önemsiz e-posta, ανεπιθύμητα, спам, нежелательная почта,
    דואר זבל, البريد غير الهام, 迷惑メール, 垃圾邮件, 垃圾郵件, 스팸함, 스팸, 정크 메일, thư rác
""")
TRASH = _names("""
    trash, bin, deleted, deleted items, deleted messages, expunged, papierkorb, gelöscht, gelöschte elemente,
    gelöschte objekte, corbeille, éléments supprimés, papelera, elementos eliminados, cestino, posta eliminata, lixeira,
    lixo, itens excluídos, itens eliminados, prullenbak, prullenmand, verwijderde items, papperskorg, papperskorgen,
    borttaget, papirkurv, slettet post, slettede elementer, roskakori, poistetut, kosz, elementy usunięte, koš,
    odstraněná pošta, kuka, törölt elemek, çöp kutusu, silinmiş öğeler, κάδος απορριμμάτων, корзина, удаленные,
    удалённые, кошик, אשפה, المهملات, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除, 已删除邮件, 垃圾箱, 垃圾桶, 回收站,
    刪除的郵件, 휴지통, 지운 편지함, thùng rác
""")
SENT = _names("""
    sent, sent items, sent mail, sent messages, gesendet, gesendete elemente, gesendete objekte, envoyés,
    éléments envoyés, messages envoyés, enviados, elementos enviados, inviata, inviati, posta inviata, enviadas,
    itens enviados, verzonden, verzonden items, skickat, sendt, sendt post, sendte elementer, lähetetyt, wysłane,
    elementy wysłane, odeslané, odeslaná pošta, elküldött elemek, gönderilmiş öğeler, απεσταλμένα, отправленные,
    надіслані, 送信済み, 送信済みアイテム, 送信済みメール, 已发送, 已发送邮件, 寄件備份, 보낸편지함, 보낸 편지함
""")
DRAFTS = _names("""
    drafts, draft, outbox, unsent messages, templates, chat, chats, notes, entwürfe, entwurf, postausgang, brouillons,
    borradores, bozze, rascunhos, concepten, utkast, kladder, luonnokset, robocze, kopie robocze, wersje robocze,
    koncepty, piszkozatok, taslaklar, πρόχειρα, черновики, чернетки, 下書き, 草稿, 草稿箱, 임시보관함, 임시 보관함
""")
GOOD = _names("""
    inbox, ham, not spam, notspam, non-spam, nonspam, not junk, false positives, all mail including spam and trash
""")


def kind_of(name: str, parent: Kind) -> Kind:
    """The kind of a folder, from its own name and the kind of the folder that it lies in."""
    name = plain(name).rstrip("0123456789 .")  # as "Sent-1" or "spam_2025"
    if parent == "aside" or name in TRASH or name in DRAFTS:
        return "aside"
    if parent == "sent" or name in SENT:
        return "aside" if name in JUNK or parent == "spam" else "sent"
    if name in JUNK:
        return "spam"
    if parent == "spam":  # as Junk/False positives, or the inbox of a spam trap
        return "aside" if name in GOOD and name != "inbox" else "spam"
    if name in GOOD:
        return "ham"
    return "aside" if "spam" in name or "junk" in name else parent


def kind_on_disk(name: str, parent: Kind) -> Kind:
    """The same for a file name: `.Lists.Garden` of Maildir++, `Inbox.sbd` of Thunderbird, `Junk.mbox.gz`."""
    name = re.sub(r"&([A-Za-z0-9+,]+)-", _from_utf7, name)
    name = re.sub(r"(?i)(?:\.(?:sbd|mbox|mbx))?(?:\.(?:gz|bz2|xz|zst))?$", "", name, count=1)
    is_nested = name.lower().startswith((".", "inbox."))  # unlike the folder of a domain, such as bulk.example.com
    for level in name.split(".") if is_nested else [name]:
        parent = kind_of(level, parent)
    return parent


def _from_utf7(found: re.Match[str]) -> str:
    """RFC 3501 5.1.3, which is how Dovecot and Courier write a name to disk."""
    return f"+{found[1].replace(',', '/')}-".encode().decode("utf-7", "replace")
