"""Tune the sentence encoder by a low-rank change (Hu et al. 2022), with one head for each training set."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from textimate.measures.emotions.wording import for_encoder
from textimate.represent.encoder_files import DEFAULT_MODEL, DEFAULT_REVISION

RANK = 32
MAX_TOKENS = 56
BATCH = 48
LEARNING_RATE = 1e-3
EMBEDDING_SCALE = 10.0  # the heads read unit vectors, whose entries are too small to learn from quickly
_LOSSES = {
    "labels": functional.binary_cross_entropy_with_logits,
    "ratings": functional.mse_loss,
    "shares": functional.cross_entropy,
}


@dataclass(frozen=True)
class Task:
    """Examples for one head. `loss` is "labels", "ratings" (standardised) or "shares" (rows sum to 1)."""

    texts: pl.Series
    targets: np.ndarray
    loss: str
    weight: float


class LowRank(nn.Module):
    """A frozen linear layer plus the trained product `up @ down`."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen.to(torch.bfloat16)
        self.down = nn.Parameter(torch.randn(RANK, frozen.in_features) / frozen.in_features**0.5)
        self.up = nn.Parameter(torch.zeros(frozen.out_features, RANK))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        inputs = inputs.to(torch.bfloat16)
        return self.frozen(inputs) + functional.linear(functional.linear(inputs, self.down), self.up)


def tune(tasks: dict[str, Task], seed: int) -> dict[str, np.ndarray]:
    """Make one pass over all examples; return each layer's `up` and `down` and each task's head."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # the sums then repeat exactly
    encoder, changes = _adapted_encoder()
    heads = nn.ModuleDict({name: head_for(task, encoder.config.hidden_size) for name, task in tasks.items()})
    tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL, revision=DEFAULT_REVISION)
    texts = for_encoder(pl.concat([task.texts for task in tasks.values()])).to_list()
    tokens = tokenizer(texts, truncation=True, max_length=MAX_TOKENS)["input_ids"]
    batches = _batches(np.array([len(ids) for ids in tokens]), np.random.default_rng(seed))

    trained = [p for p in (*encoder.parameters(), *heads.parameters()) if p.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=LEARNING_RATE, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 100, 1 - step / len(batches))
    )
    started, recent = time.process_time(), []
    for step, batch in enumerate(batches, start=1):
        vectors = _embed(encoder, [tokens[at] for at in batch])
        loss = loss_of(tasks, heads, vectors, batch)
        (loss / BATCH).backward()
        nn.utils.clip_grad_norm_(trained, 2.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        recent.append(loss.item() / BATCH)
        if step % 100 == 0:
            spent = time.process_time() - started
            print(f"{step}/{len(batches)}: loss {np.mean(recent[-100:]):.3f}, {spent:.0f} CPU s", flush=True)
    return _weights(changes, heads)


def _adapted_encoder() -> tuple[nn.Module, dict[str, LowRank]]:
    # On a CPU the fused attention's backward pass takes as long as all the rest.
    encoder = AutoModel.from_pretrained(
        DEFAULT_MODEL, revision=DEFAULT_REVISION, add_pooling_layer=False, attn_implementation="eager"
    )
    encoder.eval().requires_grad_(False)
    linear = {name: layer for name, layer in encoder.named_modules() if isinstance(layer, nn.Linear)}
    changes = {name: LowRank(layer) for name, layer in linear.items()}
    for name, change in changes.items():
        encoder.set_submodule(name, change)
    return encoder, changes


def head_for(task: Task, width: int) -> nn.Linear:
    """Start a head at its task's base rates."""
    head = nn.Linear(width, task.targets.shape[1])
    mean = torch.from_numpy(task.targets.mean(axis=0))
    with torch.no_grad():
        head.weight.mul_(0.3)
        head.bias.copy_({"labels": mean.logit(), "shares": mean.log(), "ratings": mean}[task.loss])
    return head


def _batches(lengths: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    """Group texts of like length, which spares padding, and shuffle the groups."""
    order = np.argsort(lengths + random.random(len(lengths)))
    batches = [order[start : start + BATCH] for start in range(0, len(order), BATCH)]
    return [batches[at] for at in random.permutation(len(batches))]


def _embed(encoder: nn.Module, tokens: list[list[int]]) -> torch.Tensor:
    ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in tokens], batch_first=True)
    mask = ids != 0
    with torch.autocast("cpu", dtype=torch.bfloat16):
        states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
    return functional.normalize((states.float() * mask[..., None]).sum(dim=1)) * EMBEDDING_SCALE


def loss_of(tasks: dict[str, Task], heads: nn.ModuleDict, vectors: torch.Tensor, batch: np.ndarray) -> Any:
    """The summed loss of a batch, whose positions run through the tasks' examples one task after another."""
    total, start = 0, 0
    for name, task in tasks.items():
        mine = (batch >= start) & (batch < start + len(task.texts))
        targets = torch.from_numpy(task.targets[batch[mine] - start])
        total = total + task.weight * _LOSSES[task.loss](heads[name](vectors[mine]), targets, reduction="sum")
        start += len(task.texts)
    return total


def _weights(changes: dict[str, LowRank], heads: nn.ModuleDict) -> dict[str, np.ndarray]:
    weights = {}
    for name, change in changes.items():
        weights[f"{name}.up"], weights[f"{name}.down"] = change.up, change.down
    for name, head in heads.items():
        weights[f"head.{name}.weight"] = head.weight * EMBEDDING_SCALE
        weights[f"head.{name}.bias"] = head.bias
    return {name: values.detach().numpy() for name, values in weights.items()}
