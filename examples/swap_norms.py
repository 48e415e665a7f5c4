"""Swaps the norms of a Hugging Face language model for mxkit's, and compares logits and time.

pip install torch transformers
python swap_norms.py [MODEL] [--dtype bfloat16] [--tokens 256]
"""

import argparse
import timeit
from collections.abc import Callable
from functools import partial

import torch
import transformers

import mxkit

Forward = Callable[[torch.Tensor], torch.Tensor]
TEXT = "Between two matrix products, a transformer adds a residual and normalises each row. "


def replacement(module: torch.nn.Module) -> Forward | None:
    """mxkit's call for a norm whose formula we know, with that family's rounding."""
    family = type(module).__name__
    if type(module) is torch.nn.LayerNorm:
        options = {"eps": module.eps, "begin_axis": -len(module.normalized_shape)}
        return lambda x: mxkit.layer_norm(x, module.weight, module.bias, **options).out
    if family in ("GemmaRMSNorm", "Gemma2RMSNorm", "Gemma3RMSNorm"):
        return lambda x: mxkit.rms_norm(x, module.weight, eps=module.eps, weight_offset=1).out
    if family in ("LlamaRMSNorm", "MistralRMSNorm", "Qwen2RMSNorm", "Qwen3RMSNorm", "Phi3RMSNorm"):
        eps = module.variance_epsilon
        return lambda x: mxkit.rms_norm(x, module.weight, eps=eps, round_before_weight=True).out
    return None


def milliseconds(*runs: Callable[[], object], rounds: int) -> list[float]:
    """The least time of each, taken in turn."""
    times = [[timeit.timeit(run, number=1) for run in runs] for _ in range(rounds)]
    return [1e3 * min(own) for own in zip(*times, strict=True)]


@torch.no_grad()
def compare(model: torch.nn.Module, tokens: torch.Tensor) -> None:
    ours = {module: call for module in model.modules() if (call := replacement(module))}
    theirs = {module: module.forward for module in ours}
    if not ours:
        raise SystemExit("This model has no norm that the example knows.")

    def logits(forwards: dict[torch.nn.Module, Forward]) -> torch.Tensor:
        for module, forward in forwards.items():
            module.forward = forward
        return model(tokens).logits.float()

    # The model's matrix products would drown the norms' time, so replay the norms alone too.
    calls = []
    hooks = [m.register_forward_pre_hook(lambda *call: calls.append(call)) for m in ours]
    before = logits(theirs)
    for hook in hooks:
        hook.remove()
    after = logits(ours)

    def replay(forwards: dict[torch.nn.Module, Forward]) -> None:
        for module, inputs in calls:
            forwards[module](*inputs)

    changed = torch.cat([(ours[m](*x) != theirs[m](*x)).flatten() for m, x in calls]).float().mean()
    agree = (before.argmax(-1) == after.argmax(-1)).float().mean()
    print(f"{len(ours)} norms swapped; {tokens.numel()} tokens in {model.dtype}")
    print(f"norm results that differ at all, on the same input: {changed:.4%}")
    print(f"largest logit difference: {(after - before).abs().max():.3g}", end=" ")
    print(f"among logits up to {before.abs().max():.3g}")
    print(f"same next token: {agree:.1%}")
    for name, run, rounds in ("norms", replay, 20), ("whole model", logits, 3):
        old, new = milliseconds(partial(run, theirs), partial(run, ours), rounds=rounds)
        print(f"{name}: {old:.2f} ms, now {new:.2f} ms: {old - new:.2f} ms saved")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dtype", choices=["float32", "float16", "bfloat16"], default="float32")
    parser.add_argument("--tokens", type=int, default=256)
    options = parser.parse_args()
    model = transformers.AutoModelForCausalLM.from_pretrained(options.model, dtype=options.dtype)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    text = tokenizer(
        TEXT * options.tokens, truncation=True, max_length=options.tokens, return_tensors="pt"
    )
    compare(model, text.input_ids)


if __name__ == "__main__":
    main()
