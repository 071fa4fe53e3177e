"""The training loop: Muon (Jordan et al. 2024) for inner matrices, Adam for the rest, run for a set time."""

import time
from collections import defaultdict
from collections.abc import Callable

import torch

from sizes import DEVICE, GPU


def orthogonalize(x: torch.Tensor) -> torch.Tensor:
    if x.shape[-2] > x.shape[-1]:
        return orthogonalize(x.mT).mT
    x = x / (x.norm(dim=(-2, -1), keepdim=True) + 1e-9)
    for _ in range(5):
        a = x @ x.mT
        x = 3.4445 * x + (-4.775 * a + 2.0315 * a @ a) @ x
    return x


class Muon:
    def __init__(self, weights: list[torch.Tensor], decay: float) -> None:
        self.groups: dict[torch.Size, list[torch.Tensor]] = defaultdict(list)
        for w in weights:
            self.groups[w.shape].append(w)
        self.momenta = {
            shape: torch.zeros(len(group_weights), *shape, device=DEVICE)
            for shape, group_weights in self.groups.items()
        }
        self.decay = decay

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for shape, group_weights in self.groups.items():
            grads = torch.stack([torch.zeros_like(w) if w.grad is None else w.grad for w in group_weights])
            nesterov_grads = grads.lerp_(self.momenta[shape].lerp_(grads, 0.05), 0.95).flatten(2)
            update = (
                orthogonalize(nesterov_grads.bfloat16() if GPU else nesterov_grads)
                .float()
                .reshape(len(group_weights), *shape)
            )
            torch._foreach_mul_(group_weights, 1 - learning_rate * self.decay)
            torch._foreach_add_(
                group_weights, update.unbind(), alpha=-learning_rate * 0.2 * max(nesterov_grads.shape[1:]) ** 0.5
            )


def train_network(
    network: torch.nn.Module,
    compute_loss: Callable[[], torch.Tensor],
    learning_rate: float,
    deadline: float,
    report_progress: Callable[[], None],
    report_interval: float,
) -> None:
    """Train until the wall-clock time `deadline`; the learning rate falls to zero over the last 60 % of the run."""
    tables = {id(m.weight) for m in network.modules() if isinstance(m, torch.nn.Embedding)}
    inner = {id(p): p for p in network.parameters() if p.ndim > 1 and min(p.shape[:2]) > 32 and id(p) not in tables}
    muon = Muon(list(inner.values()), decay=0.03)
    adam = torch.optim.AdamW(
        [p for p in network.parameters() if id(p) not in inner], betas=(0.9, 0.98), weight_decay=0, fused=True
    )
    start = reported = time.time()
    step = 0
    total = torch.zeros((), device=DEVICE)
    while (now := time.time()) < deadline:
        step += 1
        adam.param_groups[0]["lr"] = lr = learning_rate * min(
            step / 100, 1, (deadline - now) / (0.6 * (deadline - start))
        )
        with torch.autocast(DEVICE, torch.bfloat16, enabled=GPU):
            value = compute_loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        muon.step(lr)
        adam.step()
        network.zero_grad()
        total += value.detach()
        if step % 500 == 0 or step in (1, 20, 120):
            reported_loss = float(value.detach() if step < 500 else total / 500)
            print(f"step {step} at {time.time() - start:.0f} s: loss {reported_loss:.5f}", flush=True)
            total *= step < 500
        if now - reported > report_interval:
            reported = now
            report_progress()
    print("finished after", step, "steps", flush=True)
    report_progress()
