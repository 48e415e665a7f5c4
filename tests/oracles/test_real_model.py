"""A pretrained model's weights, against compressed-tensors and its own norms."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers
from compressed_tensors.compressors.nvfp4.helpers import pack_fp4_to_uint8
from compressed_tensors.quantization import preset_name_to_scheme
from compressed_tensors.quantization.lifecycle.forward import quantize
from compressed_tensors.quantization.utils import calculate_qparams
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

import mxkit

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def weights_file():
    try:
        return hf_hub_download(MODEL, "model.safetensors")
    except OSError as error:
        pytest.skip(f"cannot download {MODEL}: {error}")


@pytest.mark.parametrize(("name", "format"), [("mxfp4", "e2m1"), ("mxfp8", "e4m3")])
def test_the_command_and_the_package_give_its_bytes(weights_file, tmp_path, name, format):
    subprocess.run(
        ["mxkit", "quantize", weights_file, tmp_path / "q", "--format", name], check=True
    )
    written, rules = load_file(tmp_path / "q"), preset_name_to_scheme(name, ["Linear"]).weights
    linear = {key: w for key, w in load_file(weights_file).items() if key.endswith("proj.weight")}
    assert len(linear) == 210
    for key, weight in linear.items():
        blocks = weight.unflatten(-1, (-1, 32))
        scales, zeros = calculate_qparams(blocks.amin(-1), blocks.amax(-1), rules)
        values = quantize(weight, scales, zeros, rules)
        codes = pack_fp4_to_uint8(values) if format == "e2m1" else values.to(torch.float8_e4m3fn)

        q = mxkit.mx_quantize(weight, format, scale_rule="compressed_tensors")
        assert torch.equal(q.scales.view(torch.float8_e8m0fnu).float(), scales.float())
        assert torch.equal(q.data, codes.view(torch.uint8))
        assert torch.equal(written[key + "_scale"], q.scales)
        stored = written[key + "_packed" if format == "e2m1" else key]
        assert torch.equal(stored.view(torch.uint8), q.data)


@pytest.mark.usefixtures("weights_file")
def test_a_model_with_mxfp8_weights_still_answers():
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer("The capital of France is", return_tensors="pt")
    with torch.no_grad():
        before = model(**prompt).logits[0, -1]
        for module in model.model.modules():
            if isinstance(module, torch.nn.Linear):
                q = mxkit.mx_quantize(module.weight, "e4m3", scale_rule="rceil")
                mxkit.mx_dequantize(q, out=module.weight)
        after = model(**prompt).logits[0, -1]
    assert not torch.equal(after, before)
    assert tokenizer.decode(after.argmax()) == " Paris"


@pytest.mark.usefixtures("weights_file")
def test_the_example_swaps_its_norms():
    example = Path(__file__).parents[2] / "examples/swap_norms.py"
    printed = subprocess.check_output([sys.executable, example, MODEL, "--tokens=32"], text=True)
    assert "61 norms swapped" in printed
    assert float(re.search(r"difference: (\S+)", printed)[1]) < 1e-3
    assert "same next token: 100.0%" in printed
