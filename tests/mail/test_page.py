import base64

import pytest

from filterd.mail.html.tree import parse_page
from tests.mail.made_up import excerpt, part, rendered, shown


@pytest.mark.parametrize(
    "style",
    [
        "display:none",
        "DISPLAY : None !important; display:block",
        "display:/* */none",
        "display:none;display:x",
        "d\\69splay:none",
        "color:#fff;color:red blue",
        "clip-path:inset(50%)",
        "display:none;-webkit-display:block",
        "display:none;x:[;display:block;]",
        "display:none;display\xa0:block",
        "color:#fff;background:#000;background:unset",
        "color:#888;background:rgba(0,0,0,.47)",
        "position:absolute;top:-60px",
        "height:6px;line-height:90px;overflow:hidden",
        "visibility:hidden",
        "opacity:0",
        "opacity:.01",
        "font-size:0",
        "font-size:1px",
        "font-size:0.0em",
        "font-size:0%",
        "font:0/0 serif",
        "max-height:0px;overflow:hidden",
        "width:1px;height:1px;overflow:hidden",
        "position:absolute;left:-9999px",
        "position:absolute;clip:rect(0,0,0,0)",
        "text-indent:-999em",
        "transform:scale(0)",
        "color:transparent",
        "color:rgba(0,0,0,0)",
        "color:#FFF",
        "color:rgb(254, 254, 254)",
        "color:navy;background:navy",
        "color:#fff;color:rgb(0,0 0)",
        "color:#fff;color:rgb(0,0,0) x",
        "color:#fff;background:#000;box-shadow:inset 0 0 0 99px #fff",
        "margin-left:100vw",
        "-webkit-opacity:0",
        "color:InfoBackground",
        "aspect-ratio:1000;overflow:hidden",
    ],
)
@pytest.mark.parametrize(
    "page",
    [
        '<div style="{0}">agenda <b>notes</b></div><p>Buy now',
        '<style>p{{margin:0}} .a, .pad {{{0}}}</style><div class="x pad">agenda <b>notes</b></div><p>Buy now',
        '<style><!-- div#pad{{{0}}} --></style><div id="pad">agenda</div><p>Buy now',
    ],
)
def test_text_that_a_style_hides_stays_out(style, page):
    assert rendered(page.format(style)) == "Buy now"


@pytest.mark.parametrize(
    "hidden",
    [
        "<p hidden>agenda</p>",
        "<style>.a{text-indent:-9999px} :where(.a){display:block}</style><span class=a>agenda</span>",
        "<video style='display:block'>agenda</video>",
        "<style>.a{display:none} :where(.a){display:block} .a,.b:z{display:block}</style><p class=a>agenda",
        "<style>@media (max-width:480px) or (min-width:1px){.a{display:none}}</style><p class=a>agenda",
        "<style>[class=A i],a:any-link{display:none}</style><a href=x>notes</a><p class=a>agenda",
        "<style>@media (max-width:9em){*[class='x']{display:block!important}}</style><p style='display:none'>agenda",
        "<font color=white>agenda</font>",
        "<p><font color=white>agenda<p>notes</font>",
        "<p><b hidden>agenda</p><p><b></b>notes</p></b>",
        "<div><font color=white>" + "".join(f"<b id={n}>" for n in range(16)) + "</div>agenda</font>" + "</b>" * 16,
        "<body link=white><a href=x>agenda</a>",
        "<mark style='color:yellow'>agenda</mark>",
        "<table><tr style='visibility:collapse'><td style='visibility:visible'>agenda</table>",
        "<style>hr+p:not(.a){opacity:0}</style><hr><p>agenda",
        "<table bgcolor=003366><td><font color='#003366'>agenda</font></table>",
        "<div title='>' style='display:none'><div>agenda</div>notes</div>",
        "<div style='font-size:0'><span style='font-size:2em'>agenda</span></div>",
        "<div style='display:none'><span style='display:block'>agenda</span></div>",
        "<div hidden><a href='https://pad.example.com/'><img alt='agenda'></a></div>",
        "<title>agenda</title><script>notes</script><template>agenda</template><!-- notes -->",
    ],
)
def test_text_that_markup_hides_stays_out(hidden):
    assert rendered(f"{hidden}<p>Buy now") == "Buy now"


@pytest.mark.parametrize(
    "page",
    [
        "<td style='font-size:0'><div style='font-size:13px'>Buy now</div>",
        "<style>.body p{font-size:14px}</style><div class=body style='font-size:0'><p>Buy now</div>",
        "<div style='visibility:hidden'><b style='visibility:visible'>Buy now</b></div>",
        "<p style='display:none;display:block'>Buy now",
        "<style>.a{display:none}</style><p class=a style='display:block'>Buy now",
        "<style>p.a{display:block} .a{display:none}</style><p class=a>Buy now",
        "<style>@media print{.a{display:none}} .b .a{display:none} .a:hover{opacity:0}</style><p class=a>Buy now",
        "<style>.dark td{background:#000}</style><table class=dark><td style='color:#fff'>Buy now</table>",
        "<table><td bgcolor='#1a73e8'><b style='color:#fff'>Buy now</b></table>",
        "<body bgcolor=black text=white>Buy now",
        "<font color=white><a href='mailto:a@example.com'>Buy now</a></font>",
        "<p style='color:#ddd;font-size:0.7em;line-height:0;border-width:0;height:0'>Buy now",
        "<p style='color:initial;background:initial'>Buy now",
        "<style media=print>p{display:none}</style><p>Buy now",
        "<style>.w p{display:block} .a{display:none}</style><div class=w><p class=a>Buy now",
        "<p hidden>agenda<p>Buy now",
        "<b hidden><p>agenda</b>Buy now",
        "<p style='color:rgb(0, 0, 0);height:44px;aspect-ratio:16/9;overflow:hidden;background-size:0 2px'>Buy now",
        "<p style='color:rgb(255,255,255) font-size:14px'>Buy now",
        "<p style='box-shadow:inset 0 0 10px rgba(0,0,0,.1), 0 10px 20px #ccc'>Buy now",
        "<style>:root{color-scheme:dark}</style><body style='color:#eee;background:#111'>Buy now",
        "<xml>Buy</xml> <desc>now</desc>",
        "<div style='font-size:1px'><p style='font-size:16em'>Buy now",
        "<span style='text-indent:-9999px'>Buy now",
        "<p style='display:none!x;opacity:.5'>Buy now",
        "<style>@media screen and (min-width:320px) and (max-width:599px),print{p{display:none}}</style><p>Buy now",
        "<style>" + "".join(f".c{n} td{{color:#333}}" for n in range(900)) + "</style><p class=a>Buy now",
        "<div><span hidden>agenda</div>Buy now",
        "<i title='<div hidden>'>Buy now</i>",
    ],
)
def test_text_that_can_be_seen_stays_in(page):
    assert rendered(page) == "Buy now"


@pytest.mark.parametrize(
    "page",
    [
        "<style>.a{display:none} @media (max-width:480px){.a{display:block}}</style><p class=a>Buy now</p>",
        "<style>@supports (a:b){.a{display:none}}</style><p class=a>Buy now</p>",
        "<table><td background='hero.png'><b style='color:#fff'>Buy now</b></table>",
        "<p style='font-size:calc(8px + 8px)'>Buy now</p>",
        "<style>b::before{content:'Buy now'}</style><b></b>",
        "<style>b::before{CONTENT:'' 'Buy now'}</style><b></b>",
        "<style>b::before{content:attr(title)}</style><b title='Buy now'></b>",
        "<style>b::before{content:var(--x)} b{--x:'Buy now'}</style><b></b>",
        "<style>b::before{content:attr(a_b)} i::after{content:attr(z)}</style><b a_b='Buy now' z=minutes></b>",
        "<img src=x title='Buy now'>",
        "<li style='list-style-type:\"Buy now\"'>",
        "<input placeholder='Buy now'>",
        "<select><option label='Buy now'></select>",
        "<title style='display:flow-root'>Buy now</title>",
        "<style>" + "p{margin:0}" * 9000 + "</style><p class=a>Buy now</p>",
        "<a href=//a.example><object>" * 400 + "Buy now" + "</object>" * 400,
    ],
    ids=lambda page: page[:50],
)
def test_text_in_doubt_is_kept_apart_from_the_text_and_from_padding(page):
    read = excerpt(part("text/html", f"<p hidden>{'minutes ' * 5000}</p>{page}"))
    assert read.text == b"Hello"
    assert b"Buy now" in read.hidden.splitlines()


@pytest.mark.parametrize(
    "unclosed",
    ["".join(f"<b id={n}>" for n in range(400)), f"<b title='{'x' * 50_000}'>", f"<a class='{'x ' * 50_000}'>"],
    ids=["many", "long attribute", "many classes"],
)
def test_reopened_elements_count_towards_the_limits(unclosed):
    page = f"<p>{unclosed}{'<p>x' * 4000}"
    elements = parse_page(page, share=1)[0].select("*")
    assert len(elements) < 8000
    assert sum(len(each.attr(name) or "") for each in elements for name in ("title", "class")) < 700_000
    read = excerpt(part("text/html", f"{page}<p>Buy now{'<p>x' * 1000}"))
    assert b"Buy now" in read.text + read.hidden


@pytest.mark.parametrize("start", ["http://%70ills%2E", "ht\ntp://pi\tlls.", "https:pills.", "http:///pills."])
def test_the_host_of_a_link_is_the_one_that_a_browser_goes_to(start):
    assert rendered(f"<a href='{start}example.com/'>Buy</a>") == "Buy pills.example.com"


@pytest.mark.parametrize("size", [110_000, 1_000_000])
@pytest.mark.parametrize(
    ("opening", "unit", "closing"),
    [
        ("<div style='display:none'>", "minutes of the meeting\r\n", "</div>"),
        ("<div hidden>", "<div>minutes of the meeting</div>", "</div>"),
        ("", "<span style='font-size:0'>minutes</span>", ""),
        ("<style>", "p{margin:0}\r\n", "</style>"),
        ("<!--", "minutes ", "-->"),
        ("", "&zwnj;&nbsp;\u034f ", ""),
    ],
)
def test_hidden_padding_changes_nothing(opening, unit, closing, size):
    padding = opening + unit * (size // len(unit)) + closing
    assert rendered(f"{padding}<p>Buy now</p>{padding}") == "Buy now"


@pytest.mark.parametrize("unit", ["<i></i>", "<!---->", "<span hidden>minutes</span>"])
def test_a_pitch_among_too_many_tags_still_counts(unit):
    read = excerpt(part("text/html", f"{unit * 3000}<p>Buy&#32;now</p>{unit * 9000}"))
    assert b"Buy now" in read.hidden.splitlines()
    assert b"minutes" not in read.text


def test_hidden_padding_past_the_size_limit_changes_nothing_in_base64():
    page = f"<div hidden>{'<p>minutes of the meeting</p>' * 200_000}</div><p>Buy now"
    assert shown(part("text/html", base64.encodebytes(page.encode()), "Content-Transfer-Encoding: base64")) == "Buy now"


def test_a_word_goes_on_through_inline_tags_and_ends_with_its_block():
    page = "<table><td>v<i>ou</i>c<!-- -->h<x>e</x><div hidden>z</div>r<div>one</div><center>two</center>a<br>b<td>c"
    assert rendered(page) == "voucher one two a b c"


def test_links_give_their_hosts_once_and_images_their_descriptions():
    page = (
        "<a href='https://bank.example.com@Prize.example.net/a'><img alt='Spin'></a>"
        "<a href='//prize.example.net/b'>again</a><a href='https://empty.example.org/'></a>"
    )
    read = excerpt(part("text/html", page))
    assert (read.text, read.links, read.images, read.html_only) == (b"Hello Spin again prize.example.net", 2, 1, True)


@pytest.mark.parametrize(
    ("label", "misleading"),
    [
        ("https://bank.example.com/login", 1),
        ("www.bank.example", 1),
        ("ample.net", 1),
        ("www.example.net", 0),
        ("example.net/offers", 0),
        ("report.pdf", 0),
        ("Sign in.", 0),
    ],
)
def test_a_link_misleads_when_its_text_names_another_site(label, misleading):
    assert excerpt(part("text/html", f"<a href='http://click.example.net/'>{label}</a>")).misleading_links == misleading


@pytest.mark.parametrize("padding", ["", " " * 70_000])
@pytest.mark.parametrize("template", ["<template>", "<template shadowrootmode=open>"])
def test_a_style_in_a_template_hides_nothing(template, padding):
    assert (
        rendered(f"<p class=a>pitch</p><div>{template}<style>.a{{display:none}}</style></template>{padding}") == "pitch"
    )


def test_the_style_sheet_of_outlook_is_not_hidden_text():
    assert not excerpt(part("text/html", "<style style='display:none'>P {margin:0}</style>Hi")).hidden


@pytest.mark.parametrize(
    "page",
    [
        "<style>@media print{a::after{content:attr(href)}}</style><a href='mailto:a@example.com'>Hi</a>",
        """<style>.btn--big:hover{mso-style-name:"Normal"}</style><script>{"url" : "//a.example/--x:"}</script>Hi""",
    ],
)
def test_strings_that_nothing_shows_are_not_hidden_text(page):
    assert not excerpt(part("text/html", page)).hidden


@pytest.mark.parametrize("value", ['"It\'s a kite"', "open-quote 'a kite'", "/**/'a kite'", "var(--x, 'a kite')"])
def test_a_string_that_a_style_shows_is_read_to_its_end(value):
    assert b"a kite" in excerpt(part("text/html", f"<style>b::before{{content:{value}}}</style><b></b>")).hidden


def test_a_link_on_a_hidden_blank_is_no_link():
    assert rendered("<a href=//x.example style='font-size:0'>&nbsp;</a>word") == "word"
