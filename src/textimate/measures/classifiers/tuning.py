"""Fine-tuning by low-rank adaptation (Hu et al. 2022), which leaves a few megabytes for each model."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from textimate.core.errors import TextimateError
from textimate.core.frames import Array
from textimate.core.progress import progress
from textimate.core.threads import blocks
from textimate.measures.classifiers.networks import Network

_SCALE = 2.0  # LoRA's alpha / rank.
_WARM_UP = 0.1
_BATCHES_SORTED_TOGETHER = 50
_PASS_TOKENS = 4096


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int
    rate: float
    rank: int
    seed: int


def fine_tune(network: Network, texts: list[str], y: Array, kind: str, plan: Schedule) -> dict[str, Array]:
    """The adapters and the head, by name. `y` has a row for each text, and NaN where a code is blank."""
    torch, windows = network.torch, network.windows(texts)
    random = np.random.default_rng(plan.seed)
    weights = _tensors(network, _first_weights(network, y, kind, plan.rank, random), learn=True)
    optimizer = torch.optim.AdamW(weights.values(), plan.rate, weight_decay=0.01, fused=True)
    lengths = windows.lengths
    batches = [rows for _ in range(plan.epochs) for rows in _like_lengths(lengths, plan.batch, random)]
    targets = torch.as_tensor(y[windows.owners], dtype=torch.float32, device=network.device)
    # The windows of a long text share the weight of one text.
    shares = torch.as_tensor(1 / np.bincount(windows.owners)[windows.owners]).float().to(network.device)
    with (
        _adapted(network, weights),
        _fast_arithmetic(network) as cast,
        progress("Tuning", len(batches)) as tick,
    ):
        for step, batch in enumerate(batches):
            done = (step + 1) / (len(batches) + 1)
            optimizer.param_groups[0]["lr"] = plan.rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            for part in blocks(len(batch), max(1, _PASS_TOKENS // lengths[batch].max())):
                rows = batch[part]
                with cast():
                    pooled = _pooled(network, network.batch(windows, rows))
                logits = pooled @ weights["head"] + weights["bias"]
                (_losses(torch, logits, targets[rows], kind) @ shares[rows] / plan.batch).backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            tick(1)
    learned = {name: tensor.detach().cpu().numpy() for name, tensor in weights.items()}
    if not all(np.isfinite(array).all() for array in learned.values()):
        raise TextimateError("Fine-tuning diverged. Lower its rate.")
    return learned


def tuned_scores(network: Network, texts: list[str], learned: dict[str, Array]) -> Array:
    """Each text's logits, averaged over its windows, in full precision."""
    windows, weights = network.windows(texts), _tensors(network, learned, learn=False)
    with _adapted(network, weights):
        logits = network.outputs(
            windows, lambda batch: _pooled(network, batch) @ weights["head"] + weights["bias"]
        )
    return windows.mean_by_text(logits)


def _layers(network: Network) -> dict[str, Any]:
    return {
        name: module
        for name, module in network.model.named_modules()
        if isinstance(module, network.torch.nn.Linear) and "pooler" not in name
    }


def _first_weights(
    network: Network, y: Array, kind: str, rank: int, random: np.random.Generator
) -> dict[str, Array]:
    share = (np.nansum(y, axis=0) + 0.5) / (np.isfinite(y).sum(axis=0) + 1)
    bias = np.zeros(y.shape[1])
    if kind != "continuous":
        bias = np.log(share if kind == "classes" else share / (1 - share))
    weights = {"head": np.zeros((network.model.config.hidden_size, y.shape[1])), "bias": bias}
    for name, layer in _layers(network).items():
        bound = layer.in_features**-0.5
        weights[f"{name}.down"] = random.uniform(-bound, bound, (layer.in_features, rank))
        weights[f"{name}.up"] = np.zeros((rank, layer.out_features))
    return weights


def _tensors(network: Network, arrays: dict[str, Array], *, learn: bool) -> dict[str, Any]:
    tensor = partial(network.torch.tensor, dtype=network.torch.float32, device=network.device)
    return {name: tensor(array, requires_grad=learn) for name, array in arrays.items()}


@contextmanager
def _adapted(network: Network, weights: dict[str, Any]) -> Iterator[None]:
    def add(name: str, layer: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        low = inputs[0].flatten(0, -2) @ weights[f"{name}.down"]
        return output.flatten(0, -2).addmm(low, weights[f"{name}.up"], alpha=_SCALE).view_as(output)

    with ExitStack() as hooks:
        for name, layer in _layers(network).items():
            hooks.enter_context(layer.register_forward_hook(partial(add, name)))
        yield


@contextmanager
def _fast_arithmetic(network: Network) -> Iterator[Any]:
    """bfloat16 where the hardware has it. The frozen weights are rounded once, not at every step."""
    torch, device = network.torch, network.device.type
    native = torch.cuda.is_bf16_supported(False) if device == "cuda" else False
    native = native or (device == "cpu" and torch.cpu._is_avx512_bf16_supported())
    frozen = [weight for layer in _layers(network).values() for weight in layer.parameters() if native]
    exact = [weight.data for weight in frozen]
    for weight in frozen:
        weight.data = weight.data.bfloat16()
    try:
        yield partial(torch.autocast, device, torch.bfloat16, native)
    finally:
        for weight, data in zip(frozen, exact, strict=True):
            weight.data = data


def _pooled(network: Network, batch: dict[str, Any]) -> Any:
    mask = batch["attention_mask"][..., None]
    return (network.model(**batch).last_hidden_state.float() * mask).sum(1) / mask.sum(1)


def _losses(torch: Any, logits: Any, targets: Any, kind: str) -> Any:
    functions, filled = torch.nn.functional, targets.nan_to_num()
    if kind == "classes":
        return functions.cross_entropy(logits, filled, reduction="none")
    loss = functions.mse_loss if kind == "continuous" else functions.binary_cross_entropy_with_logits
    return (loss(logits, filled, reduction="none") * targets.isfinite()).sum(1)


def _like_lengths(lengths: Array, size: int, random: np.random.Generator) -> list[Array]:
    """One epoch's batches, in random order, each with little padding."""
    order, batches = random.permutation(len(lengths)), []
    for pool in blocks(len(order), size * _BATCHES_SORTED_TOGETHER):
        rows = order[pool][np.argsort(lengths[order[pool]], kind="stable")]
        batches += [rows[part] for part in blocks(len(rows), size)]
    return [batches[number] for number in random.permutation(len(batches))]
