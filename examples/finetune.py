"""Fine-tunes a Llama-like model twice, with MXFP4 weights and without, and converts both.

pip install '.[torch]'
python finetune.py HuggingFaceTB/SmolLM2-135M-Instruct book.txt
"""

import argparse
import tempfile
from pathlib import Path

import torch
import transformers

import mxkit.torch

WINDOW, HELD_OUT = 256, 16


def swap_norms(model: torch.nn.Module) -> None:
    for name, module in list(model.named_modules()):
        if type(module).__name__ == "LlamaRMSNorm":
            norm = mxkit.torch.RMSNorm(
                module.weight.shape, module.variance_epsilon, round_before_weight=True
            )
            norm.weight = module.weight
            model.set_submodule(name, norm)


def train(model: torch.nn.Module, windows: torch.Tensor, rate: float) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, len(windows))
    for window in windows.split(1):
        model(window, labels=window).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()


@torch.no_grad()
def loss_once_converted(model: transformers.PreTrainedModel, windows: torch.Tensor) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(Path(folder, "floats"))
        mxkit.convert(Path(folder, "floats"), Path(folder, "mxfp4"), "mxfp4")
        packed = mxkit.torch.load(Path(folder, "mxfp4"), dtype=torch.float32)
    return sum(float(packed(w, labels=w).loss) for w in windows.split(1)) / len(windows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a folder, or its name on the hub")
    parser.add_argument("text", type=Path)
    parser.add_argument("--steps", type=int, default=40, help=f"each of {WINDOW} tokens")
    parser.add_argument("--rate", type=float, default=1e-4)
    options = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    tokens = tokenizer(options.text.read_text(encoding="utf-8-sig"), verbose=False).input_ids
    if len(tokens) < (needed := (HELD_OUT + options.steps) * WINDOW):
        parser.error(f"{options.text} has {len(tokens)} tokens, and this needs {needed}")
    torch.manual_seed(0)
    windows = torch.tensor(tokens).unfold(0, WINDOW, WINDOW)
    windows = windows[torch.randperm(len(windows))]

    for label in "in floats", "in MXFP4":
        model = transformers.AutoModelForCausalLM.from_pretrained(
            options.model, dtype=torch.float32
        )
        swap_norms(model)
        if label == "in MXFP4":
            mxkit.torch.prepare_qat_(model, "mxfp4")
        train(model, windows[HELD_OUT:][: options.steps], options.rate)
        loss = loss_once_converted(model, windows[:HELD_OUT])
        print(f"trained {label}, then converted: held-out loss {loss:.3f}")


if __name__ == "__main__":
    main()
