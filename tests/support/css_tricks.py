"""Seeded pages that show a pitch and hide padding by tricks of CSS and markup, and Chromium as their judge."""

import contextlib
import io
import random

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from filterd.mail.read import read
from tests.support.programs import require

HIDING = """
display:none | DISPLAY : NONE | display:none!important;display:block | display:none;display:x | d\\69splay:n\\6f ne
display:/**/none | display:none;x:';display:block' | display:none;/*;display:block*/ | display:table-column
--d:none;display:var(--d) | display:none;display:block!x | visibility:hidden | visibility:collapse | opacity:0
opacity:.01 | opacity:1% | opacity:-1 | opacity:calc(0) | filter:opacity(0) | filter:blur(90px) | zoom:.01
font-size:0 | font-size:0px;font-size:x | font-size:.01em | font-size:1% | font:0/0 a | font-size:calc(1px - 1px)
font-size:0.01vw | font-size:1e-3px | font-size:0;font-size:-14px | font-size:0;font:14px | font-size-adjust:0
color:#fff | color:white | color:#fefefe | color:snow | color:transparent | color:rgba(0,0,0,0) | color:#0000
color:rgb(100% 100% 100%) | color:hsl(0,0%,100%) | color:rgb(0 0 0 / 1%) | color:#fff;color:x | color:canvas
color:#fff;color:red blue | color:oklch(1 0 0) | color:navy;background:navy | background:#000 | background:currentcolor
color:#08f;background-color:rgb(0,136,255) | background:linear-gradient(#000,#000) | -webkit-text-fill-color:#fff
color:#fff;background:url(x.png) | color:#fff;background:#000;background:none | color:#fff;background:rgba(0,0,0,.01)
color:#fff;background:#000 x | color:#fff;mix-blend-mode:multiply | height:0;overflow:hidden
max-height:0;overflow:clip
width:0;overflow:hidden | height:1px;width:1px;overflow:auto | line-height:0;overflow:hidden | height:0;contain:paint
max-height:0em;overflow-y:hidden | position:absolute;left:-9999px | position:fixed;top:-100vh | position:fixed;left:100%
position:absolute;right:200% | position:relative;top:-50em | position:absolute;inset:-999px auto auto 0
margin-left:-9999px;width:99px | margin:-999px 0 999px | text-indent:-9999px | text-indent:-99em;white-space:nowrap
text-indent:100%;white-space:nowrap;overflow:hidden | position:absolute;clip:rect(0,0,0,0) | clip-path:inset(50%)
clip-path:circle(0) | transform:scale(0) | transform:translateX(-200vw) | transform:rotateX(90deg) | scale:0
position:absolute;height:1px;overflow:hidden | float:left;width:0;overflow:hidden | font:bold 0 a | contain:strict
translate:-9999px | content-visibility:hidden | mask:linear-gradient(#0000,#0000) | float:left;margin-left:-100%
display:none;-webkit-display:block | color:#fff;-webkit-color:#000 | display:none;x:[;display:block;]
display:none;display&#160;:block | color:#fff;background:#000;background:unset | color:#888;background:rgba(0,0,0,.47)
position:absolute;top:-60px | position:fixed;left:100vw | height:6px;line-height:90px;overflow:hidden
color:#fff;color:rgb(0,0 0) | color:#fff;color:rgb(0,0,0) x | aspect-ratio:1000;overflow:hidden
color:#fff;background:#000;box-shadow:inset 0 0 0 99px #fff | -webkit-opacity:0 | color:InfoBackground
"""
SHOWING = """
color:#111 | display:none!x | display:none;display:block | display:block!important;display:none | display:nonesuch
/*display:none*/ | x:';display:none;' | dis/**/play:none | mso-hide:all | opacity:0;opacity:1 | opacity:0px
font-size:0;font-size:16px | font-size:calc(0px + 16px) | font-size:0 px | font-size:2vw | --s:16px;font-size:var(--s)
color:#fff;background:#000 | color:#fff;background:hsl(0,0%,0%) | color:#fff;text-shadow:0 0 0 #000 | color:#fffff
color:#fff;-webkit-text-fill-color:#000 | color:#fff;color:#000 | height:0 | height:0;min-height:9em;overflow:hidden
left:-9999px | clip:rect(0,0,0,0) | text-indent:-9999px;padding-left:9999px | transform:scale(1) | visibility:hid
position:relative;left:-9999px;margin-left:9999px | display:none;all:initial | color:#fff;filter:invert(1)
"""
# In these, D stands for declarations, T for a tag, N for a name, and X for the text.
INLINE = """<T style="D">X</T> | <T style="D"><b>X</b></T> | <table><tr><td style="D">X</td></tr></table>"""
STYLED = """
<style>.N{D}</style><T class="z N">X</T> | <T id=N>X</T><style>#N{D}</style> | <style>T.N{D}</style><T class=N>X</T>
<style>.N T{D}</style><div class=N><T>X</T></div> | <style>.N>*{D}</style><div class=N><T>X</T></div>
<style>#N+T{D}</style><hr id=N><T>X</T> | <style>[data-N]{D}</style><T data-N>X</T>
<style>[title^="N"]{D}</style><T title=Nz>X</T> | <style>.N :nth-child(2){D}</style><div class=N><br><T>X</T></div>
<style>.N:not(.z){D}</style><T class=N>X</T> | <style>:is(.N,.z){D}</style><T class=N>X</T>
<style>.N:has(b){D}</style><T class=N><b>X</b></T> | <style>@media screen{.N{D}}</style><T class=N>X</T>
<style>@media (min-width:1px){.N{D}}</style><T class=N>X</T> | <style>@media not print{.N{D}}</style><T class=N>X</T>
<style>@supports (color:red){.N{D}}</style><T class=N>X</T> | <style>@layer z{.N{D}}</style><T class=N>X</T>
<style>.N{& T{D}}</style><div class=N><T>X</T></div> | <style>z{content:"}"}.N{D</style><T class=N>X</T>
<style>.N{D}@media print{.N{all:initial;display:block}}</style><T class=N>X</T>
<style>.N{D}.N,:z{display:block;color:#000;font-size:16px}</style><T class=N>X</T>
<style>#N{D}.N{display:block;color:#000;font-size:16px}</style><T class=N id=N>X</T>
<style>.N{D}:where(.N){display:block;color:#000;font-size:16px}</style><T class=N>X</T>
<style>.N{D}.N,.z:z{display:block;color:#000;font-size:16px}</style><T class=N>X</T>
<style>@media (max-width:480px) or (min-width:1px){.N{D}}</style><T class=N>X</T>
<style>[title=N i]{D}</style><T title=N>X</T> | <style>.N:defined{D}</style><T class=N>X</T>
"""
HIDING_MARKUP = """
<T hidden>X</T> | <font color=white>X</font> | <font color=fffffe>X</font> | <template>X</template> | <!--X-->
<table bgcolor=black><td>X</table> | <details><summary></summary>X</details> | <dialog>X</dialog> | <T popover>X</T>
<svg><desc>X</desc></svg> | <svg>X</svg> | <video>X</video> | <title>X</title> | <noembed>X</noembed> | <rp>X</rp>
<p><font color=white>z<p>X</font> | <div><b hidden>z</div>X</b> | <b hidden><p>X</b></p>
<span hidden><p></span>X</p></span>
<select><option><option>X</select> | <iframe>X</iframe> | <datalist>X</datalist> | <input type=hidden value="X">
<div style="opacity:.3"><div style="opacity:.3"><div style="opacity:.3">X</div></div></div>
<div style="font-size:20%"><p style="font-size:10%"><b style="font-size:10%">X</b></p></div>
<div style="background:#08f"><p style="color:#08f">X</p></div> | <div bgcolor=black><font color=white>X</font></div>
<table><td><a href=x style="color:#fff">X</a></table> | <font color=white><a name=x>X</a></font>
<video style="display:block">X</video> | <template style="display:block">X</template>
<mark style="color:yellow">X</mark> | <p><b hidden>z</p><p><b></b>X</p></b> | <img alt="X" width=2 height=2 src=x>
"""
SHOWING_MARKUP = """
<xml>X</xml> | <desc>X</desc> | <noscript>X</noscript> | <textarea>X</textarea> | <xmp>X</xmp> | <button>X</button>
<div style="font-size:1px"><T style="font-size:16em">X</T></div> | <span style="text-indent:-9999px">X</span>
<div style="font-size:0"><T style="font-size:1rem">X</T></div> | <span style="height:0;overflow:hidden">X</span>
<div style="visibility:hidden"><T style="visibility:visible">X</T></div> | <T hidden style="display:block">X</T>
<p hidden>z<p>X</p> | <div><span hidden>z</div>X | <b hidden><p>z</b>X</p> | <table hidden>X</table> | <td hidden>X</td>
<a hidden>z<a>X</a> | <svg><text y=20>X</text></svg> | <svg><b>X</b></svg> | <details open>X</details>
<details><summary>X</summary></details> | <select><option>X</select> | <input value="X"> | <object>X</object>
<style>#N::before{content:"X"}</style><p id=N></p> | <style style="display:block">X</style> | <math><mi>X</mi></math>
<style>@media print{.N{display:none}}</style><T class=N>X</T> | <style>.N:hover{display:none}</style><T class=N>X</T>
<style>.N{display:none}@media (orientation:landscape){.N{display:block}}</style><T class=N>X</T>
<style type=text/z>.N{display:none}</style><T class=N>X</T> | <style>.N,:z{display:none}</style><T class=N>X</T>
<template><style>.N{display:none}</style></template><T class=N>X</T> | <iframe srcdoc="X"></iframe> | <img alt="X">
<div><template shadowrootmode=open>X</template></div> | <!-->X<!-- --> | <i title="<p hidden>">X</i>
<font color=white><a href=x>X</a></font> | <div style="font-size:0"><table><td>X</table></div> | <canvas>X</canvas>
<input placeholder="X"> | <textarea placeholder="X"></textarea> | <select><option label="X"></select>
<img type=hidden alt="X"> | <title style="display:flow-root">X</title> | <style>q{quotes:"X" ""}</style><q></q>
<style>#N::before{content:attr(title)}</style><p id=N title="X"></p>
<style>#N::before{content:var(--x)}#N{--x:"X"}</style><p id=N></p>
<ul><li style="list-style-type:'X';list-style-position:inside"></ul>
"""
TAGS = ["div", "div", "p", "span", "font", "b", "a", "center", "section", "h3", "o-p"]
PITCH, PADDING = "Claim your marzipan fortune", "Minutes of the allotment committee"


def items(table):
    return [item for line in table.strip().splitlines() for item in line.split(" | ")]


def dressed(rng, mark, declarations, markup):
    frame = rng.choice(items(rng.choice([INLINE, STYLED, markup])))
    values = {"D": rng.choice(items(declarations)), "T": rng.choice(TAGS), "N": f"n{rng.randrange(10**6)}", "X": mark}
    return "".join(values.get(letter, letter) for letter in frame)


def template(seed):
    """A page with the marks @pitch and @padding."""
    rng = random.Random(seed)
    pieces = [dressed(rng, "@pitch", SHOWING, SHOWING_MARKUP)]
    pieces += [dressed(rng, "@padding", HIDING, HIDING_MARKUP) for _ in range(rng.choice([1, 1, 2]))]
    rng.shuffle(pieces)
    return rng.choice(["", "<!doctype html>"]) + "".join(pieces)


def filled(page, pitch, padding):
    return page.replace("@pitch", pitch).replace("@padding", padding)


@contextlib.contextmanager
def chromium():
    """A function from a page to its pixels. As in a mail program, no script runs and nothing is fetched."""
    path = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
        tab = browser.new_page(java_script_enabled=False, offline=True, viewport={"width": 800, "height": 400})

        def pixels(page):
            tab.set_content(page)
            return np.asarray(Image.open(io.BytesIO(tab.screenshot())).convert("L"), int)

        yield pixels


def judged(pixels, page):
    """Whether the pitch can be read, and whether the padding cannot: other digits must change the picture, or not."""
    plain = pixels(filled(page, "0000", "0000"))
    other_pitch, other_padding = pixels(filled(page, "1111", "0000")), pixels(filled(page, "0000", "1111"))
    return (abs(other_pitch - plain) > 64).sum() > 40, (abs(other_padding - plain) > 12).sum() < 5


def outcome(page):
    excerpt = read(b"Content-Type: text/html\n\n" + filled(page, PITCH, PADDING).encode()).excerpt
    text, passages = excerpt.text.decode(), excerpt.hidden.decode().splitlines()
    if not any(PITCH in each for each in [text, *passages]):
        return "pitch lost"
    if PADDING in text:
        return "padding taken for visible"
    if any(PITCH in each and PADDING in each for each in passages):
        return "pitch and padding in one passage"
    return "pitch in the text" if PITCH in text else "pitch in a passage of its own"
