import base64

import pytest

from filterd.mail.read import read
from tests.mail.made_up import part, rendered, shown

BASE64 = "Content-Transfer-Encoding: base64"


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("朱镕基的新书到货了", "gbk", "gb2312"),
        ("똠방각하 도서 안내", "cp949", '"ks_c_5601-1987"'),
        ("髙橋さんの自転車", "cp932", "Shift_JIS"),
        ("会議は月曜日です", "iso2022_jp", "ISO-2022-JP"),
        ("髙橋さんの自転車", "cp932", "cp932"),
        ("会議は月曜日です", "iso2022_jp", "us-ascii"),
        ("来週の土曜日に公民館で会議を開きます", "cp932", "ISO-2022-JP"),
        ("会議は月曜日です", "utf-8", "ISO-2022-JP"),
        ("Größe ändern", "utf-7", "utf-7"),
        ("Příliš žluťoučký kůň", "cp1250", "win-1250"),
        ("Le château est fermé cet été.", "cp1252", "utf-8"),
        ("안녕하세요 고객님, 주문하신 상품이 오늘 발송되었습니다. 감사합니다.", "cp949", "us-ascii"),
        ("Привет из Казани", "utf-16", "utf-16"),
        ("“Half price” at 5 €", "cp1252", "iso-8859-1"),
        ("Größe für 12 € ändern", "cp1252", "utf-8"),
        ("Größe ändern", "utf-8", "iso-8859-1"),
        ("Größe ändern", "utf-8", "us-ascii"),
        ("Größe ändern", "utf-8", "unknown-8bit"),
        ("Größe ändern", "utf-8", "punycode"),
        ("Спасибо за заказ, мы отправим его завтра утром", "koi8-r", '""'),
    ],
)
def test_text_is_read_whatever_its_charset_is_called(text, codec, label):
    assert shown(part(f"text/plain; charset={label}", base64.encodebytes(text.encode(codec)), BASE64)) == text


@pytest.mark.parametrize("codec", ["gbk", "big5", "shift_jis"])
def test_a_character_that_is_cut_short_costs_only_itself(codec):
    assert shown(part(f"text/plain; charset={codec}", "山川日月".encode(codec)[:-1])).startswith("山川日")


def test_japanese_mail_may_use_the_circled_digits_of_windows():
    assert shown(part("text/plain; charset=iso-2022-jp", b"\x1b$B-!;3@n\x1b(B")) == "1山川"


@pytest.mark.parametrize("label", ["iso-2022-jp", "us-ascii"])
@pytest.mark.parametrize("flaw", [b"\x1b$Bu!\x1b(B", "\r\n© The list".encode(), b"\x1b(J\x1b$B;3\x1b(B"])
def test_one_flaw_does_not_cost_the_rest_of_a_japanese_text(label, flaw):
    text = "来週の土曜日に公民館で会議を開きます"
    assert shown(part(f"text/plain; charset={label}", text.encode("iso2022_jp") + flaw)).startswith(text)


def test_a_message_cannot_choose_a_codec_that_is_no_charset():
    assert shown(part("text/plain", b'<?xml encoding="unicode_escape"?> \\x41 caf\xe9 au lait')).count("\\x41") == 1


@pytest.mark.parametrize("codec", ["shift_jis", "iso-2022-jp", "euc-jp"])
def test_a_page_may_name_its_own_charset(codec):
    assert shown(part("text/html", f"<meta charset={codec}><p>傘の修理".encode(codec))) == "傘の修理"


@pytest.mark.parametrize(
    ("subject", "charset", "expected"),
    [
        (b"=?utf-8?q?caf=C3?=\r\n =?UTF-8?B?qQ?= at nine", "us-ascii", "café at nine"),
        (b"=?iso-8859-2*pl?Q?=A3=F3d=BC_dzi=B6?=", "utf-8", "Łódź dziś"),
        (b"=?utf-8?q?one=0D=0Ax-forged:_two?=", "utf-8", "one x-forged: two"),
        ("Скидки".encode("cp1251"), "windows-1251", "Скидки"),
        ("Скидки".encode(), "windows-1251", "Скидки"),
        ("お知らせ".encode("iso2022_jp"), "iso-2022-jp", "お知らせ"),
        ("Ｆｒｅｅ 𝐜𝐚𝐬𝐡".encode(), "utf-8", "Free cash"),
        (b"=?ISO-2022-JP?B?GyRCLSE7MxsoQg==?= =?ISO-2022-JP?B?GyRCQG4bKEI=?=", "utf-8", "1山川"),
        (b"caf\xe9 at nine!", "utf-16", "café at nine!"),
    ],
)
def test_a_subject_is_read_as_it_is_shown(subject, charset, expected):
    mail = read(b"Subject: " + subject + b"\r\n" + part(f"text/plain; charset={charset}", ""))
    assert mail.subject == expected
    assert mail.excerpt.header.decode().splitlines()[0] == f"subject: {expected}"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Q2hlYXAga2l0ZXM", "Cheap kites"),
        ("Q2hl!YXAg\r\n a2l0 ZXM=", "Cheap kites"),
        ("Q2hlYXA=\r\nIGtpdGVz\r\n", "Cheap kites"),
        ("Q2hlYXAga2l0ZXMh\r\nQ", "Cheap kites!"),
        ("Q2hlYXAga2l0ZXMh\r\n____\r\nKite list", "Cheap kites! ____ Kite list"),
        ("Q2hlYXAga2l0ZXMh\r\n\r\nSent to the list", "Cheap kites! Sent to the list"),
        ("Q2hlYXAga2l0ZXM=\r\nSent to the list", "Cheap kites Sent to the list"),
        ("Q2hlYXAga2l0ZXMh checked by us", "Cheap kites! checked by us"),
        ("Q2hlYXAga2l0ZXMh \r\nQ2hlYXAga2l0ZXMh \r\n", "Cheap kites!Cheap kites!"),
        ("Q2hlYXAga2l0ZXM= checked", "Cheap kites checked"),
        ("Q2hlYXAga2l0ZXMgZm9yIHlvdQ== checked by us", "Cheap kites for you checked by us"),
        ("Q2hlYXAga2l0ZXM=\r\nunsubscribe", "Cheap kites unsubscribe"),
        ("Q2hlYXAga2l0ZXMh\r\nSent to the list", "Cheap kites! Sent to the list"),
        ("This was never encoded.", "This was never encoded."),
    ],
)
def test_broken_base64_gives_its_text(content, expected):
    assert shown(part("text/plain", content, BASE64)) == expected


def test_a_sender_cannot_choose_a_codec_that_is_no_charset():
    assert shown(part("text/plain", b'<?xml encoding="unicode_escape"?> \\x41 \xe9')).endswith("\\x41 é")


def test_quoted_printable_joins_its_soft_lines():
    assert (
        shown(part("text/plain", "ca=\r\nf=C3=A9 =3D 2", "Content-Transfer-Encoding: (a) Quoted-Printable"))
        == "café = 2"
    )


def test_invisible_characters_go_and_look_alikes_become_plain():
    assert rendered("\ufeffw\u200bi\u2060n&shy;n\x00e\U000e0041r\u2003\u2800𝗰𝗮𝘀𝗵 сегодня") == "winner cash сегодня"


def test_a_japanese_escape_cannot_garble_plain_text():
    assert "Buy cheap kites" in shown(part("text/plain", b"\x1b$B Buy cheap kites"))
