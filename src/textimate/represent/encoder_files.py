"""A sentence-transformers model's files at one revision, from the Hugging Face hub or a folder."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from textimate.core.disk import file_hash
from textimate.core.errors import TextimateError
from textimate.core.store import key_of

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
WEIGHTS = "model.safetensors"
_OPTIONAL = ("config_sentence_transformers.json", "sentence_bert_config.json")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_MODEL_SUFFIXES = {".bin", ".json", ".model", ".safetensors", ".txt"}


@dataclass(frozen=True)
class ModelFiles:
    name: str
    """A repository on the hub, or a folder."""
    revision: str
    """A commit on the hub, or the hash of the folder's files."""
    in_folder: bool = False

    def path(self, file: str) -> Path | None:
        """Where one file is on this machine, or None if the model has no such file."""
        if not self.in_folder:
            return _hub_file(self.name, self.revision, file)
        path = Path(self.name, file)
        return path if path.is_file() else None

    def settings(self, file: str) -> Any:
        """The content of a JSON file, empty if there is none."""
        path = self.path(file)
        try:
            return json.loads(path.read_bytes()) if path else {}
        except ValueError as error:
            raise TextimateError(f"{path} is damaged. Delete it and get the model again.") from error

    def prefix(self, asked: str | None) -> str:
        """What goes before each text: the user's choice, or else what the model was trained to expect."""
        settings = self.settings("config_sentence_transformers.json")
        prompts = settings.get("prompts") or {}
        if asked is not None:
            return prompts.get(asked, asked)
        # The E5 models ask for this prefix in their documentation, and not in their settings.
        is_e5 = re.fullmatch(r"(multilingual-)?e5-(small|base|large)(-v2)?", Path(self.name).name)
        return prompts.get(settings.get("default_prompt_name"), "query: " if is_e5 else "")


def locate(model: str, revision: str | None = None) -> ModelFiles:
    """Settle which files a name means. The default model needs neither the network nor the disk for this."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        found = _folder_revision(folder)
        if revision not in (None, found):
            raise TextimateError(
                f"The model in {model} has changed: its revision is {found}, and {revision} was recorded. "
                "Its vectors would not match the earlier ones. Restore the folder, or make a new Encoder."
            )
        return ModelFiles(str(folder.resolve()), found, in_folder=True)
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", model):
        raise TextimateError(f'"{model}" is neither a folder nor the name of a model on huggingface.co.')
    name = model if "/" in model else f"sentence-transformers/{model}"
    revision = revision or (DEFAULT_REVISION if name == DEFAULT_MODEL else "main")
    if _COMMIT.fullmatch(revision):
        return ModelFiles(name, revision)
    known = _hub_file(name, revision, "config.json") or _hub_file(name, revision, "modules.json")
    if known is None:
        raise TextimateError(f'"{name}" is not a sentence-transformers model: it has no config.json.')
    return ModelFiles(name, known.parent.name)


def _hub_file(name: str, revision: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    def cached(wanted: str) -> bool:
        return isinstance(try_to_load_from_cache(name, wanted, revision=revision), str)

    found = try_to_load_from_cache(name, file, revision=revision)
    if found is not None:
        return Path(found) if isinstance(found, str) else None
    # The optional files are fetched first, so that a model which is here without them is known to have none.
    if file in _OPTIONAL and cached("modules.json") and cached(WEIGHTS):
        return None
    for earlier in _OPTIONAL if file in ("modules.json", WEIGHTS) else ():
        _hub_file(name, revision, earlier)
    return _download(name, revision, file)


def _download(name: str, revision: str, file: str) -> Path | None:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
        raise TextimateError(
            f'There is no folder "{name}", and huggingface.co has no such model at revision {revision}. '
            "Check the spelling. A private or gated model needs HF_TOKEN."
        ) from error
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library it uses.
        if isinstance(error, errors.EntryNotFoundError) and not isinstance(
            error, errors.LocalEntryNotFoundError
        ):
            return None
        raise TextimateError(
            f"The model {name} is not on this machine, and could not be downloaded from huggingface.co "
            f"({type(error).__name__}). If that name is right, run this once with a network; or copy "
            f"~/.cache/huggingface/hub/models--{name.replace('/', '--')} from a machine that has it; or "
            'set HF_ENDPOINT to a mirror; or pass a folder with the model\'s files, as in Encoder("folder").'
        ) from error


def _folder_revision(folder: Path) -> str:
    files = [*folder.glob("*"), *folder.glob("[0-9]_*/*")]
    listing = [
        f"{file.relative_to(folder).as_posix()} {_hash_of(file.resolve(), file.stat().st_mtime_ns)}"
        for file in files
        if file.suffix in _MODEL_SUFFIXES and file.is_file()
    ]
    if not listing:
        raise TextimateError(f"The folder {folder} holds no model: it has no config.json and no weights.")
    return key_of("\n".join(sorted(listing))).hex()


@lru_cache(maxsize=256)
def _hash_of(file: Path, modified: int) -> str:
    return file_hash(file)
