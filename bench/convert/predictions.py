"""How far a converted model's next-token predictions are from the original's."""

from pathlib import Path
from pydoc_data.topics import topics

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

WINDOWS, WINDOW = 16, 512


def windows(model: Path) -> torch.Tensor:
    """From Python's language reference, a long English text that every machine has."""
    text = "\n".join(" ".join(topics[name].split()) for name in sorted(topics))
    tokens = AutoTokenizer.from_pretrained(model)(text, return_tensors="pt").input_ids[0]
    return tokens[: len(tokens) // WINDOWS * WINDOWS].view(WINDOWS, -1)[:, :WINDOW]


@torch.no_grad()
def predict(model: Path, tokens: torch.Tensor) -> torch.Tensor:
    """Log probabilities, a row for each token but a window's first."""
    loaded = AutoModelForCausalLM.from_pretrained(model, dtype=torch.bfloat16)
    return torch.cat([loaded(row[None]).logits[0, :-1].float().log_softmax(-1) for row in tokens])


def change(before: torch.Tensor, after: torch.Tensor, tokens: torch.Tensor) -> list[str]:
    """Perplexity, KL divergence, and how often the likeliest token is the same."""
    perplexity = torch.nn.functional.nll_loss(after, tokens[:, 1:].flatten()).exp()
    divergence = torch.nn.functional.kl_div(after, before, reduction="batchmean", log_target=True)
    same = (after.argmax(-1) == before.argmax(-1)).float().mean()
    return [f"{perplexity:.2f}", f"{divergence:.3f}", f"{same:.1%}"]
