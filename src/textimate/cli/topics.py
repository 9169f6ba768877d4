from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from textimate.cli import options

if TYPE_CHECKING:
    from textimate.measures.topics.model import TopicModel

_MODELS = {"lda": "LDA", "stm": "STM", "supervised": "SupervisedLDA", "sentence": "SentenceLDA"}
_FLAGS = {"seed_words": "--seed-words", "tokenizer": "--stem, --language or --drop"}


def command(
    file: options.File,
    text: options.Text,
    out: options.Out,
    k: Annotated[
        str | None,
        typer.Option(
            "--k",
            metavar="N",
            help="The number of topics, or several to choose among, as in 5,10,20. "
            "Without it, a search chooses.",
        ),
    ] = None,
    by: options.By = None,
    time: options.Time = None,
    period: options.Period = "auto",
    cluster: options.Cluster = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FILE",
            help="lda, stm, supervised, sentence, or a model.tx to reuse. "
            "By default lda, unless another option needs one of the others.",
        ),
    ] = None,
    method: Annotated[str | None, typer.Option(help="lda: variational, gibbs or minibatch.")] = None,
    seed_words: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=WORDS", help="lda: anchor a topic, as in 'price=cheap,cost*'. May be repeated."
        ),
    ] = None,
    prevalence: Annotated[
        str | None,
        typer.Option(metavar="FORMULA", help="stm: what the shares depend on, besides --by and --time."),
    ] = None,
    content: Annotated[
        str | None, typer.Option(metavar="COL", help="stm: groups that word topics differently.")
    ] = None,
    outcome: Annotated[
        str | None, typer.Option(metavar="COL", help="supervised: the rating to predict.")
    ] = None,
    emphasis: Annotated[
        float | None, typer.Option(help="supervised: the outcome's weight against the words.")
    ] = None,
    sticky: Annotated[
        bool, typer.Option("--sticky", help="sentence: topics may run on between sentences.")
    ] = False,
    language: Annotated[str | None, typer.Option(help="The language of the stop words and stems.")] = None,
    stem: Annotated[bool, typer.Option("--stem", help="Reduce words to their stems.")] = False,
    drop: Annotated[
        str | None, typer.Option(metavar="WORDS", help="More words to leave out, with commas.")
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="TOPIC=NAME", help="Rename a topic, as in 3=Delays. May be repeated."),
    ] = None,
    intrusion: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Score a reader's copy of intrusion_sheet.csv. May be repeated."),
    ] = None,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Find the topics of the texts, and compare them between groups and over time.

    Example: textimate topics reviews.csv --text review --k 10 --by brand --time date --out topics
    """
    from textimate.cli.running import pairs, running
    from textimate.studies.topics import topics

    with running() as run:
        data = run.read(file, read, text, by, time, cluster, content, outcome)
        sheets = [run.read(sheet, None, "question", "answer") for sheet in intrusion or ()]
        seeds = {topic: _listed(words) for topic, words in pairs("--seed-words", seed_words).items()}
        chosen: dict[str, Any] = {"method": method, "seed_words": seeds or None, "sticky": sticky or None}
        chosen |= {"prevalence": prevalence, "content": content, "emphasis": emphasis}
        chosen |= {"tokenizer": _tokenizer(language, stem, drop)}
        implied = (
            "stm" if prevalence or content else "supervised" if outcome else "sentence" if sticky else "lda"
        )
        names: dict[Any, str] = {
            int(old) if old.isdecimal() else old: new for old, new in pairs("--name", name).items()
        }
        settings: dict[str, Any] = {"text": text, "k": _numbers(k), "by": by, "time": time, "period": period}
        settings |= {"cluster": cluster, "outcome": outcome, "names": names}
        study = topics(data, model=_model(model or implied, chosen, seed), **settings)
        title = f'Topics of "{text}"' + f" by {by}" * bool(by)
        run.report(study.checked_by(*sheets) if sheets else study, out, title, settings | {"read": read})


def _listed(words: str) -> list[str]:
    return [word.strip() for word in words.split(",") if word.strip()]


def _numbers(k: str | None) -> int | list[int] | None:
    from textimate.core.errors import TextimateError

    if k is None:
        return None
    if not all(number.isdecimal() for number in _listed(k) or [""]):
        raise TextimateError(f'--k takes a number of topics, or several as in 5,10,20, but got "{k}".')
    numbers = [int(number) for number in _listed(k)]
    return numbers if len(numbers) > 1 else numbers[0]


def _tokenizer(language: str | None, stem: bool, drop: str | None) -> Any:
    from textimate.measures.topics.corpus import topic_tokenizer

    return (
        topic_tokenizer(language or "en", stem=stem, drop=_listed(drop or ""))
        if language or stem or drop
        else None
    )


def _model(name: str, chosen: dict[str, Any], seed: int) -> TopicModel:
    from textimate import catalog
    from textimate.core.errors import TextimateError, suggest

    given = {setting: value for setting, value in chosen.items() if value is not None}
    is_saved = name.lower() not in _MODELS
    if is_saved and not Path(name).is_file():
        raise TextimateError(
            f'--model "{name}" is neither a file nor a kind of model. {suggest(name, _MODELS)}'
        )
    model = catalog.load(name) if is_saved else catalog.class_named(_MODELS[name.lower()])(seed=seed)
    for setting in given:
        if is_saved or setting not in model.get_params():
            raise TextimateError(f"{_FLAGS.get(setting, f'--{setting}')} does not apply to --model {name}.")
    return model.set_params(**given)
