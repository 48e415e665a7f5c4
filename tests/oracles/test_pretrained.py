"""Pretrained encoders and encoder-decoders in f32 answer as the originals do, with no flags."""

import re
import subprocess
import wave

import numpy as np
import pytest
import torch
import transformers as tf

import checkpoints as ck
import families

pytestmark = pytest.mark.parametrize("format", ck.FORMATS)


@pytest.fixture
def answers(tmp_path, format):
    """What `ask(model, folder)` gives for the original and for its conversion."""

    @torch.no_grad()
    def both(name, kind, ask):
        original, converted = families.download(name), tmp_path / "q"
        assert ck.report("quantize", original, converted, "--format", format)["converted"] >= 36
        return [ask(kind.from_pretrained(folder), folder) for folder in (original, converted)]

    return both


def test_modernbert_fills_a_mask(answers):
    def ask(model, folder):
        tokenizer = tf.AutoTokenizer.from_pretrained(folder)
        tokens = tokenizer("The capital of France is [MASK].", return_tensors="pt")
        logits = model(**tokens).logits[tokens.input_ids == tokenizer.mask_token_id]
        return tokenizer.decode(logits.argmax(-1)).strip()

    assert answers("answerdotai/ModernBERT-base", tf.AutoModelForMaskedLM, ask) == ["Paris"] * 2


def test_t5_translates(answers):
    def ask(model, folder):
        tokenizer = tf.AutoTokenizer.from_pretrained(folder)
        tokens = tokenizer(
            "translate English to German: The house is wonderful.", return_tensors="pt"
        )
        answer = model.generate(**tokens, max_new_tokens=12)
        return tokenizer.decode(answer[0], skip_special_tokens=True)

    expected = ["Das Haus ist wunderbar."] * 2
    assert answers("google-t5/t5-small", tf.AutoModelForSeq2SeqLM, ask) == expected


def speak(text, folder):
    """At 16 kHz."""
    subprocess.run(["flite", "-voice", "slt", "-t", text, folder / "speech.wav"], check=True)
    with wave.open(str(folder / "speech.wav")) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def test_whisper_transcribes(answers, tmp_path):
    speech = speak("The weather is very nice today.", tmp_path)

    def ask(model, folder):
        processor = tf.AutoProcessor.from_pretrained(folder)
        features = processor(speech, sampling_rate=16000, return_tensors="pt")
        answer = model.generate(**features, language="en", max_new_tokens=12)
        return re.findall(r"\w+", processor.decode(answer[0], skip_special_tokens=True).lower())

    expected = [["the", "weather", "is", "very", "nice", "today"]] * 2
    assert answers("openai/whisper-tiny", tf.AutoModelForSpeechSeq2Seq, ask) == expected


def test_minilm_finds_the_same_neighbours(answers):
    sentences = ["A cat sleeps.", "The kitten is napping.", "Shares fell.", "Stock prices dropped."]

    def ask(model, folder):
        assert (folder / "1_Pooling/config.json").exists()
        tokens = tf.AutoTokenizer.from_pretrained(folder)(
            sentences, padding=True, return_tensors="pt"
        )
        sums = (model(**tokens).last_hidden_state * tokens.attention_mask[..., None]).sum(1)
        return torch.nn.functional.normalize(sums)

    original, converted = answers("sentence-transformers/all-MiniLM-L6-v2", tf.AutoModel, ask)
    assert (original * converted).sum(1).min() > 0.9
    for vectors in original, converted:
        assert (vectors @ vectors.T).fill_diagonal_(-1).argmax(1).tolist() == [1, 0, 3, 2]
