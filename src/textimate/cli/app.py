from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[
        Path, typer.Argument(help="The project: its files, reports and codes. It is made if it is new.")
    ] = Path("textimate-project"),
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8765, or any free one if that is taken.")
    ] = None,
    share: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Also serve coders' links, and nothing else, at this address of your computer on a network.",
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the address, besides printing it.")] = True,
) -> None:
    """Work in the browser, with no code. Everything stays on this computer.

    Example: textimate app my-study
    """
    import webbrowser
    from threading import Thread

    from textimate.core.errors import import_extra

    for module in ("fastapi", "uvicorn"):
        import_extra(module, "app")
    from textimate.app.server import Server

    server = Server(folder, port=port, share=share)
    typer.echo(f"textimate is running at {server.access.address}")
    typer.echo(f"The project is in {server.project.folder}. Press Ctrl+C to stop.")
    if share:
        typer.echo(f"Coders' links work at {share}. They are not encrypted, so use a network that you trust.")
    if browser:
        Thread(target=webbrowser.open, args=[server.access.address], daemon=True).start()
    server.run()
