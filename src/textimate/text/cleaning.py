"""Differences that no reader sees: HTML, curly apostrophes, invisible marks and Unicode composition."""

from __future__ import annotations

import html
from collections.abc import Callable

import polars as pl

# Only known tags with well-formed attributes, so that "<3" and "x<a and b>y" stay as they were typed.
_ATTRIBUTES = r"""(?:\s+[a-z:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>"']+))*\s*/?>"""
_BLOCK_TAG = (
    rf"(?i)</?(?:br|hr|p|div|li|ul|ol|h[1-6]|tr|td|th|table|tbody|blockquote|pre|body|html){_ATTRIBUTES}"
)
_INLINE_TAG = rf"(?i)</?(?:a|b|i|u|em|strong|span|font|img|small|sub|sup|code){_ATTRIBUTES}"
_ENTITY = r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});"
_REPLACEMENTS = {
    **dict.fromkeys("’‘ʼ´＇", "'"),
    **dict.fromkeys("\u2010\u2011", "-"),
    **dict.fromkeys("\ufeff\u00ad\u2060\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069", ""),
    "\u200b": " ",
}


def clean(texts: pl.Series) -> pl.Series:
    return plain_characters(without_tags(texts))


def without_tags(texts: pl.Series) -> pl.Series:
    """A tag that starts a new line becomes a paragraph break, and a tag within a line disappears."""
    if not texts.str.contains("<", literal=True).any():
        return texts
    return texts.str.replace_all(_BLOCK_TAG, "\n\n").str.replace_all(_INLINE_TAG, "")


def plain_characters(texts: pl.Series) -> pl.Series:
    """Entities decoded, apostrophes straight, invisible marks gone, and accents composed."""
    texts = where(texts, _ENTITY, _unescaped)
    return where(
        texts, r"[^\x00-\x7f]", lambda some: some.str.replace_many(_REPLACEMENTS).str.normalize("NFC")
    )


def where(texts: pl.Series, pattern: str, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a slow `change` to just the texts that hold `pattern`."""
    rows = texts.str.contains(pattern).arg_true()
    return texts.clone().scatter(rows, change(texts.gather(rows))) if len(rows) else texts


def _unescaped(texts: pl.Series) -> pl.Series:
    entities = texts.str.extract_all(_ENTITY).explode().unique()
    return texts.str.replace_many({entity: html.unescape(entity) for entity in entities})
