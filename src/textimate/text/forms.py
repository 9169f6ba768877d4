"""Stop words, stems and lemmas, by language."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import polars as pl

from textimate.core.errors import TextimateError, suggest

_LANGUAGE_NAMES = """ar arabic bg bulgarian ca catalan cs czech da danish de german el greek en english
es spanish et estonian eu basque fa persian fi finnish fr french ga irish he hebrew hi hindi hu hungarian
hy armenian id indonesian it italian ja japanese ko korean lt lithuanian nl dutch no norwegian pl polish
pt portuguese ro romanian ru russian sv swedish th thai tr turkish uk ukrainian vi vietnamese zh chinese"""
LANGUAGE_CODES = dict(zip(_LANGUAGE_NAMES.split()[1::2], _LANGUAGE_NAMES.split()[::2], strict=True))

# Function words only. stopwordsiso's English list would also remove "good", "problem" and "world".
_ENGLISH = """a about above after again against all also am an and any are aren't as at be because been before
being below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't down
during each either else even ever few for from further had hadn't has hasn't have haven't having he he'd he'll
he's her here here's hers herself him himself his how how's however i i'd i'll i'm i've if in into is isn't it
it'll it's its itself just let's may me might more most much must mustn't my myself neither no nor not of off
on once only onto or other ought our ours ourselves out over own same shall she she'd she'll she's should
shouldn't since so some such than that that's the their theirs them themselves then there there's these they
they'd they'll they're they've this those though through thus to too under until up upon us very via was
wasn't we we'd we'll we're we've were weren't what what's when when's where where's whether which while who
who's whom whose why why's will with within without won't would wouldn't yet you you'd you'll you're you've
your yours yourself yourselves cant didnt doesnt dont im isnt ive thats wasnt youre"""


def language_code(language: str) -> str:
    """The ISO 639-1 code, from itself or from the language's English name."""
    return LANGUAGE_CODES.get(language.lower(), language.lower())


def stop_words(language: str = "en") -> frozenset[str]:
    """The stop list of a language. Add your own with `|` and pass the result as `stop_words`."""
    code = language_code(language)
    if code == "en":
        return frozenset(_ENGLISH.split())
    import stopwordsiso

    if not stopwordsiso.has_lang(code):
        raise TextimateError(f'There is no stop list for "{language}". {suggest(language, LANGUAGE_CODES)}')
    return frozenset(stopwordsiso.stopwords(code))


def stems(words: pl.Series, language: str) -> pl.Series:
    import Stemmer

    try:
        stemmer = Stemmer.Stemmer(language_code(language), 0)
    except KeyError:
        hint = suggest(language, Stemmer.algorithms(), most=40)
        raise TextimateError(f'There is no Snowball stemmer for "{language}". {hint}') from None
    return _for_plain_words(words, stemmer.stemWords)


def lemmas(words: pl.Series, language: str, lemmatizer: Any = None) -> pl.Series:
    """By simplemma, by a function from word to lemma, or by a spaCy pipeline."""

    def lemmatize(some: list[str]) -> list[str]:
        if hasattr(lemmatizer, "pipe"):
            return [doc[0].lemma_ if len(doc) == 1 else doc.text for doc in lemmatizer.pipe(some)]
        if lemmatizer is not None:
            return [lemmatizer(word) for word in some]
        import simplemma

        try:
            return [simplemma.lemmatize(word, lang=language_code(language)) for word in some]
        except ValueError as error:
            raise TextimateError(f'There are no lemmas for "{language}". Use stems instead.') from error

    return _for_plain_words(words, lemmatize)


def _for_plain_words(words: pl.Series, change: Callable[[list[str]], list[str]]) -> pl.Series:
    """Tags, handles, addresses and numbers keep their form."""
    rows = words.str.contains(r"^\p{L}[\p{L}\p{M}' -]*$").arg_true()
    before = words.gather(rows).to_list()
    after = [new or old for old, new in zip(before, change(before), strict=True)]
    return words.clone().scatter(rows, pl.Series(after, dtype=pl.String))
