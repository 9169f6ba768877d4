from __future__ import annotations

from typing import Annotated, Any

import typer

from textimate.cli import options


def command(
    file: options.File,
    text: options.Text,
    out: options.Out,
    id: Annotated[
        str | None, typer.Option(metavar="COL", help="Rows that share this column are one conversation.")
    ] = None,
    speaker: Annotated[
        str | None,
        typer.Option(
            metavar="COL",
            help='Each row is one turn by this speaker. Otherwise rows hold "Speaker: text" lines.',
        ),
    ] = None,
    order: Annotated[str | None, typer.Option(metavar="COL", help="Sort the turns by this column.")] = None,
    follow: Annotated[
        str | None, typer.Option(metavar="SPEAKER", help="The speaker whose turns make the trajectory.")
    ] = None,
    measure: Annotated[
        str,
        typer.Option(
            metavar="NAME_OR_FILE", help="sentiment, emotions, a dictionary file or a saved measure."
        ),
    ] = "sentiment",
    read: options.Read = None,
) -> None:
    """Follow a measure through conversations, and give each one summary row.

    Example: textimate conversations calls/ --text text --id file --follow customer --out calls_report
    """
    from textimate.catalog import measure_named
    from textimate.cli.running import running
    from textimate.studies.conversation import conversations

    with running() as run:
        data = run.read(file, read, text, id, speaker, order)
        settings: dict[str, Any] = {
            "text": text,
            "id": id,
            "speaker": speaker,
            "order": order,
            "follow": follow,
        }
        run.report(
            conversations(data, measure=measure_named(measure), **settings), out, "Conversations", settings
        )
