"""A program that turns the HTML on its input, in UTF-8, into Markdown. Arguments: its seconds, and the address."""

from __future__ import annotations

import signal
import sys
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

_MOST_CHARACTERS = 10_000_000
_NOT_TEXT = ("script", "style", "svg", "template")
_BLOCKS = ("p", "div", "ul", "ol", "dl", "pre", "table", "blockquote", "h1", "h2", "h3", "h4", "h5", "h6")
# HTML may leave out end tags. For each start tag, the open elements that it ends.
_ENDS = {
    **dict.fromkeys(_BLOCKS, ("p",)),
    **dict.fromkeys(("dt", "dd"), ("p", "dt", "dd")),
    **dict.fromkeys(("td", "th"), ("p", "td", "th")),
    "tr": ("p", "td", "th", "tr"),
    "tbody": ("p", "td", "th", "tr", "thead", "tbody"),
    "li": ("p", "li"),
    "option": ("option",),
}


class _Soup(BeautifulSoup):
    """Python's parser would nest each unclosed `<li>` or `<p>` in the one before."""

    def handle_starttag(self, name: str, *arguments: Any, **options: Any) -> Tag | None:
        self.endData()
        while self.currentTag is not None and self.currentTag.name in _ENDS.get(name, ()):
            self.popTag()
        return super().handle_starttag(name, *arguments, **options)


def _markdown(html: str, url: str) -> str:
    """Links are made absolute, so that they can be fetched, and data that is inlined in one is left out."""
    soup = _Soup(html, "html.parser")
    for tag in soup.find_all(_NOT_TEXT):
        tag.extract()
    if soup.title:
        soup.title.name = "p"
    if base := soup.find("base", href=True):
        url = _absolute(url, str(base["href"]))
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.find_all(name):
            if tag.get(attribute):
                tag[attribute] = _absolute(url, str(tag[attribute]))
    converter = MarkdownConverter(
        heading_style=ATX, escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    return converter.convert_soup(soup).strip()


def _absolute(url: str, link: str) -> str:
    if link.startswith("data:"):
        return "data:…"
    with suppress(ValueError):
        return link if link.startswith("#") else urljoin(url, link)
    return link


def _main(seconds: str, url: str) -> None:
    """On failure, the last line of its errors is the reason."""
    signal.alarm(int(seconds))
    try:
        text = _markdown(sys.stdin.buffer.read().decode(), url)
    except RecursionError:
        sys.exit("it is nested too deeply")
    if len(text) > _MOST_CHARACTERS:
        sys.exit(f"it gives over {_MOST_CHARACTERS:,} characters")
    sys.stdout.buffer.write(text.encode(errors="replace"))


if __name__ == "__main__":
    _main(*sys.argv[1:])
