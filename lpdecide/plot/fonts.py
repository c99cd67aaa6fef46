"""Users' names as text that matplotlib shows literally, in fonts that have their letters."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from functools import cache

from matplotlib import font_manager
from rich.cells import cell_len

from lpdecide.util.text import printable, shown

# matplotlib ships the first. The others are the usual fonts for Chinese, Japanese and Korean.
_FAMILIES = (
    "DejaVu Sans",
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "Microsoft YaHei",
    "Malgun Gothic",
    "PingFang SC",
    "Hiragino Sans GB",
    "Arial Unicode MS",
)


@cache
def families() -> list[str]:
    """The installed fonts, in the order in which they are tried for a letter."""
    installed = set(font_manager.fontManager.get_font_names())
    return [family for family in _FAMILIES if family in installed]


@cache
def _drawable(char: str) -> bool:
    paths = (
        font_manager.findfont(font_manager.FontProperties(family=[name])) for name in families()
    )
    return any(font_manager.get_font(path).get_char_index(ord(char)) for path in paths)


def _spelt(text: object) -> str:
    """A letter that no font has is spelt out: empty boxes would make all such names look alike."""
    return "".join(c if c.isascii() or _drawable(c) else ascii(c)[1:-1] for c in printable(text))


def _literal(text: str) -> str:
    return text.replace("$", r"\$")


def labels(names: Sequence[object]) -> list[str]:
    """Each name on one line. Long ones are cut, and numbered if the cut makes two alike."""
    texts = [_spelt(name) for name in names]
    # East Asian letters are twice as wide.
    texts = [shown(text, 28 if cell_len(text) == len(text) else 18) for text in texts]
    if len(set(texts)) < len(texts):
        texts = [f"{text} ({number})" for number, text in enumerate(texts, 1)]
    return list(map(_literal, texts))


def wrapped(text: str, width: int = 70) -> str:
    """A title or an axis label, on a few lines."""
    text = _spelt(text)
    width = width * len(text) // max(cell_len(text), 1) or width
    return _literal("\n".join(textwrap.wrap(shown(text, 2 * width), width)))
