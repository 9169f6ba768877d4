"""A second teacher: a small network on the authors' Stage I, which learned from 110 million tweets."""

import numpy as np
import polars as pl
import torch
from torch import nn
from tuning import Task, head_for, loss_of

from textimate.measures.emotions.published import published
from textimate.measures.emotions.wording import ADDRESS, HANDLE, without_emojis
from textimate.text.cleaning import clean

PASSES, BATCH, HIDDEN = 5, 256, 256


def authors_features(texts: pl.Series) -> np.ndarray:
    """Their Stage I's hidden layer, with apostrophes escaped as they were in its training."""
    words = without_emojis(clean(texts)).str.replace_all(f"{ADDRESS}|{HANDLE}|#", " ")
    return published().stage_one.features(words.str.replace_all("'", r"\'", literal=True))


def authors_shares(texts: pl.Series) -> np.ndarray:
    scores = published().stage_one.emoji_scores(authors_features(texts))
    return scores / scores.sum(axis=1, keepdims=True)


class SecondOpinion(nn.Module):
    def __init__(self, tasks: dict[str, Task], seed: int) -> None:
        super().__init__()
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        inputs = _inputs(pl.concat([task.texts for task in tasks.values()]))
        self.centre, self.spread = inputs.mean(dim=0), inputs.std(dim=0)
        self.body = nn.Sequential(
            nn.Linear(inputs.shape[1], HIDDEN),
            nn.GELU(),
            nn.Dropout(0.2),
            nn.Linear(HIDDEN, HIDDEN),
            nn.GELU(),
        )
        self.heads = nn.ModuleDict({name: head_for(task, HIDDEN) for name, task in tasks.items()})
        self._fit(tasks, inputs, np.random.default_rng(seed))

    def outputs(self, texts: pl.Series) -> dict[str, np.ndarray]:
        with torch.no_grad():
            hidden = self.eval()._hidden(_inputs(texts))
            return {name: head(hidden).numpy() for name, head in self.heads.items()}

    def _hidden(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.body((inputs - self.centre) / self.spread)

    def _fit(self, tasks: dict[str, Task], inputs: torch.Tensor, random: np.random.Generator) -> None:
        order = np.concatenate([random.permutation(len(inputs)) for _ in range(PASSES)])
        batches = np.array_split(order, len(order) // BATCH)
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, 2e-3, total_steps=len(batches), pct_start=0.1
        )
        for batch in batches:
            loss_of(tasks, self.heads, self._hidden(inputs[batch]), batch).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()


def _inputs(texts: pl.Series) -> torch.Tensor:
    """A mean of word vectors fades with length, so the network also gets it rescaled, and the length."""
    features = authors_features(texts)
    length = texts.str.count_matches(r"\S+").to_numpy().astype(np.float32)[:, None] + 1
    direction = features / np.linalg.norm(features, axis=1, keepdims=True)
    return torch.from_numpy(np.hstack([direction, features * np.sqrt(length), np.log(length)]))
