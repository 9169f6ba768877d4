"""The options of the commands that talk to a language model."""

from __future__ import annotations

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textimate.core.errors import TextimateError, suggest

if TYPE_CHECKING:
    from textimate.measures.llm.coder import LLMCoder

BaseUrl = Annotated[
    str,
    typer.Option(
        "--base-url", metavar="URL", help="The server that gets the texts, such as http://localhost:8080/v1."
    ),
]
KeyEnv = Annotated[
    str | None, typer.Option("--key-env", metavar="NAME", help="The environment variable that holds its key.")
]
Instructions = Annotated[str | None, typer.Option("--instructions", help="Added to the prompt.")]
Mask = Annotated[
    bool, typer.Option("--mask", help="Mask emails, phone numbers and account numbers before sending.")
]
Blind = Annotated[
    list[str] | None,
    typer.Option(
        "--blind",
        metavar="WORDS[=OTHERS]",
        help="Remove or replace words that reveal the treatment. May be repeated.",
    ),
]
Cache = Annotated[
    Path | None, typer.Option("--cache", metavar="FILE", help="Keep the answers in this SQLite file.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Count the requests and tokens, and send nothing.")]
Set = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="temperature=0 (or none), max_tokens=2048, max_text_tokens=16000, options=JSON, concurrency=8, "
        "requests_per_minute, tokens_per_minute, timeout=120, retries=4, budget_tokens, budget_money, "
        "prices=IN,OUT (for a million tokens), api=openai or anthropic. May be repeated.",
    ),
]
CODEBOOK_HELP = (
    "A YAML file, a saved coder, or one of aspects, entities, intent, objections, stance, substantive."
)


def _options(text: str) -> dict[str, Any]:
    return {**json.loads(text)}


_GENERATION: dict[str, Any] = {
    "temperature": lambda text: None if text.lower() == "none" else float(text),
    "max_tokens": int,
    "max_text_tokens": int,
    "options": _options,
}
_LIMITS = {
    "concurrency": int,
    "requests_per_minute": float,
    "tokens_per_minute": float,
    "timeout": float,
    "retries": int,
}
_BUDGET: dict[str, Any] = {
    "budget_tokens": int,
    "budget_money": float,
    "prices": lambda text: tuple(map(float, text.split(","))),
}


def coder_settings(
    base_url: str, key_env: str | None, settings: list[str] | None, cache: Path | None
) -> dict[str, Any]:
    """`LLMCoder`'s arguments. `generation` is a dict of only what the user set."""
    from textimate.cli.running import pairs
    from textimate.remote.endpoint import Endpoint
    from textimate.remote.limits import Budget, Limits

    readers = _GENERATION | _LIMITS | _BUDGET | {"api": str}
    values: dict[str, Any] = {}
    for key, text in pairs("--set", settings).items():
        if (name := key.replace("-", "_")) not in readers:
            raise TextimateError(f'--set has no setting "{key}". {suggest(name, readers)}')
        try:
            values[name] = readers[name](text)
        except (ValueError, TypeError) as error:
            raise TextimateError(f'--set {key} cannot be "{text}". See --help for its form.') from error

    def group(names: dict[str, Any]) -> dict[str, Any]:
        return {name.removeprefix("budget_"): value for name, value in values.items() if name in names}

    return {
        "base_url": Endpoint(base_url, api=values.get("api"), key_env=key_env),
        "generation": group(_GENERATION),
        "limits": Limits(**group(_LIMITS), budget=Budget(**group(_BUDGET))),
        "cache": cache or True,
    }


def hidden(mask: bool, blind: list[str] | None) -> dict[str, Any]:
    """The masking that was asked for. What was not asked for stays as a saved coder has it."""
    words = {word: other for word, _, other in (item.partition("=") for item in blind or ())}
    return {name: value for name, value in (("mask", mask), ("blind", words)) if value}


def coder_from(codebook: str, model: str | None, settings: dict[str, Any]) -> LLMCoder:
    import zipfile

    from textimate.catalog import load
    from textimate.measures.llm.coder import LLMCoder

    if not zipfile.is_zipfile(Path(codebook).expanduser()):
        return LLMCoder(codebook, model=model or "", **settings)
    saved = load(codebook)
    if not isinstance(saved, LLMCoder):
        raise TextimateError(f"{codebook} holds a {type(saved).__name__}, and not an LLM coder.")
    generation = dataclasses.replace(saved.instrument().generation, **settings["generation"])
    return saved.set_params(**settings | {"generation": generation, "model": model or saved.model})
