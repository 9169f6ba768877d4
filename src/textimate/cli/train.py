"""textimate train"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

import typer

from textimate.cli import options

Stage = Literal["emojis", "emotions", "scale"]

_OPTIONS_OF = {
    "emojis": {"--text", "--per-emoji", "--several-sentences"},
    "emotions": {"--text", "--rating", "--scale", "--base", "--cluster"},
    "scale": {"--text", "--rating", "--scale", "--base"},
}


def command(
    stage: Annotated[Stage, typer.Argument(help="What to train: emojis, emotions or scale.")],
    file: Annotated[Path, typer.Argument(help="A table of texts, or for emotions a lexicon.")],
    out: options.Out,
    text: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of texts. Leave it out for a lexicon.")
    ] = None,
    rating: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column of ratings. May be repeated.")
    ] = None,
    scale: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="The ends of the rating scale.")
    ] = None,
    base: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FILE", help="The emotions measure to build on.")
    ] = None,
    cluster: options.Cluster = None,
    per_emoji: Annotated[int | None, typer.Option(help="How many texts to draw for each emoji.")] = None,
    several_sentences: Annotated[
        bool, typer.Option("--several-sentences", help="Also learn from texts of more than one sentence.")
    ] = False,
    seed: options.Seed = 0,
    read: options.Read = None,
) -> None:
    """Adapt the emotions measure to a language, a theory or a domain.

    "emojis" trains Stage I on texts with emojis. "emotions" trains Stage II on a lexicon or on rated
    texts. "scale" calibrates to rated texts. Each writes a report, and emotions.tx for --measure.

    \b
    Examples:
      textimate train emojis posts.csv --text post --out german
      textimate train emotions lexicon.tsv --base german/emotions.tx --out german2
      textimate train scale rated.csv --text answer --rating anger --scale 1 5 --out calibrated
    """
    import textimate as tx
    from textimate.catalog import measure_named
    from textimate.cli.running import running
    from textimate.studies.emotion_stages import MEASURE_FILE
    from textimate.studies.emotion_training import calibrate

    given = {
        "--text": text,
        "--rating": rating,
        "--scale": scale,
        "--base": base,
        "--cluster": cluster,
        "--per-emoji": per_emoji,
        "--several-sentences": several_sentences or None,
    }
    for option, value in given.items():
        if value is not None and option not in _OPTIONS_OF[stage]:
            raise tx.TextimateError(f'{option} does not go with "train {stage}". Leave it out.')
    if text is None and (stage != "emotions" or cluster):
        raise tx.TextimateError("Name the column of texts with --text.")
    if text is not None and stage != "emojis" and not rating:
        raise tx.TextimateError("Name each column of ratings with --rating.")

    with running() as run:
        names, measure = rating or [], measure_named(base or "emotions")
        run.inputs += [Path(base)] if base and Path(base).is_file() else []
        if text is None:
            run.inputs.append(file)
            result = tx.train_emotions(file, ratings=names, scale=scale, base=measure, seed=seed)
            run.report(result, out, "Training Stage II", given | {"--seed": seed})
        else:
            data = run.read(file, read, text, cluster, *names)
            jobs = {
                "emojis": lambda: tx.train_emojis(
                    data[text], per_emoji=per_emoji, single_sentence=not several_sentences, seed=seed
                ),
                "emotions": lambda: tx.train_emotions(
                    data, text=text, ratings=names, scale=scale, cluster=cluster, base=measure, seed=seed
                ),
                "scale": lambda: calibrate(measure, data[text], data[list(dict.fromkeys(names))], scale),
            }
            run.report(jobs[stage](), out, f"Training the {stage}", given | {"--seed": seed})
        typer.echo(f"Use it with: --measure {out / MEASURE_FILE}")
