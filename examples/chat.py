"""Chats with a model whose weights stay packed. An empty line ends it.

pip install '.[torch]'
mxkit quantize SmolLM2 SmolLM2-nvfp4 --format nvfp4
python chat.py SmolLM2-nvfp4
"""

import argparse
import sys

import transformers

import mxkit.torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a quantised folder, or its name on the hub")
    parser.add_argument("--precision", choices=["exact", "high", "fast"], default="high")
    parser.add_argument("--tokens", type=int, default=256, help="the most in an answer")
    options = parser.parse_args()
    model = mxkit.torch.load(options.model, precision=options.precision)
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    streamer = transformers.TextStreamer(tokenizer, skip_prompt=True, skip_special_tokens=True)

    messages = []
    while True:
        print("> ", end="", flush=True)
        question = sys.stdin.readline().strip()
        if not question:
            return
        messages.append({"role": "user", "content": question})
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        tokens = model.generate(**prompt, max_new_tokens=options.tokens, streamer=streamer)
        answer = tokenizer.decode(tokens[0, prompt.input_ids.shape[1] :], skip_special_tokens=True)
        messages.append({"role": "assistant", "content": answer})


if __name__ == "__main__":
    main()
