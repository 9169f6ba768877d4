"""The text of PDF, Word and HTML files."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from textimate.core.errors import TextimateError, import_extra
from textimate.core.notices import count_of, notice
from textimate.core.progress import progress
from textimate.files.decoding import read_text

ENDINGS = (".txt", ".pdf", ".docx", ".html", ".htm", ".xhtml")
_BLOCKS = "p div li tr h1 h2 h3 h4 h5 h6 table section article blockquote pre dt dd hr"
_HIDDEN = (
    "//head | //script | //style | //template | //*[@hidden] | //*[contains(translate(@style, ' ', ''), "
    "'display:none')]"
)


def document_texts(files: list[Path], encoding: str | None) -> list[str | None]:
    """With a blank line between paragraphs or pages. A document that yields nothing keeps its row."""
    texts = []
    with progress("Reading", len(files)) as advance:
        for file in files:
            texts.append(_text(file, encoding).strip() or None)
            advance(1)
    if empty := [
        file.name
        for file, text in zip(files, texts, strict=True)
        if not text and file.suffix.lower() != ".txt"
    ]:
        notice(
            f"No text came from {count_of(len(empty), 'document')} ({', '.join(empty[:5])}). A "
            "scan needs OCR "
            "first, and a damaged or locked file must be saved again."
        )
    return texts


def _text(file: Path, encoding: str | None) -> str:
    ending = file.suffix.lower()
    if ending == ".txt":
        return read_text(file, encoding)
    reader = import_extra({".pdf": "pypdfium2", ".docx": "docx"}.get(ending, "lxml.html"), "documents")
    try:
        if ending == ".pdf":
            return _pdf(reader, file)
        if ending == ".docx":
            return "\n\n".join(filter(None, _word_blocks(reader.Document(str(file)))))
        return _html(reader, read_text(file, encoding))
    except TextimateError:
        raise
    except Exception:  # Each library has errors of its own for a damaged or locked file.
        return ""


def _pdf(pdfium: Any, file: Path) -> str:
    with pdfium.PdfDocument(file) as document:
        text = "\n\n".join(page.get_textpage().get_text_range() for page in document)
    # PDFium marks the hyphen of a word that was broken over two lines.
    return re.sub("[\x02\ufffe]\\s*", "", text).replace("\r\n", "\n")


def _word_blocks(document: Any) -> Iterator[str]:
    """Every paragraph in order, those in tables too, with tracked changes accepted."""
    for paragraph in document.element.body.xpath(".//w:p[not(ancestor::w:p)]"):
        pieces = paragraph.xpath(
            ".//w:r[not(ancestor::w:moveFrom)]/*[self::w:t or self::w:tab or self::w:br or "
            "self::w:noBreakHyphen]"
        )
        yield "".join(map(str, pieces)).strip()


def _html(html: Any, source: str) -> str:
    page = html.document_fromstring(
        " ".join(source.split()).encode(), html.HTMLParser(encoding="utf-8", huge_tree=True)
    )
    for element in page.xpath(_HIDDEN):
        element.drop_tree()
    for tags, gap in ((_BLOCKS, "\n\n"), ("br", "\n"), ("td th", " ")):
        for element in page.iter(*tags.split()):
            element.text, element.tail = (
                gap * (tags != "br") + (element.text or ""),
                gap + (element.tail or ""),
            )
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" *\n *", "\n", re.sub(r"[^\S\n]+", " ", page.text_content())))
