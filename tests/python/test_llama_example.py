"""examples/llama.py, on a tiny random checkpoint."""

import importlib.util
import json
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import tokenizers

import ulpine

_spec = importlib.util.spec_from_file_location(
    "llama", Path(__file__).parents[2] / "examples" / "llama.py"
)
llama = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(llama)

WORDS = ["?", "the", "a", "and", "of", "was", "he", "to", "had", "that", "on"]
WIDTH, HIDDEN, HEADS, GROUPS, DEPTH = 64, 128, 4, 2, 16
SHAPES = {
    "input_layernorm": (WIDTH,),
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (GROUPS * DEPTH, WIDTH),
    "self_attn.v_proj": (GROUPS * DEPTH, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "post_attention_layernorm": (WIDTH,),
    "mlp.gate_proj": (HIDDEN, WIDTH),
    "mlp.up_proj": (HIDDEN, WIDTH),
    "mlp.down_proj": (WIDTH, HIDDEN),
}
TOKENS = np.arange(12, dtype="int32") * 7 % len(WORDS)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tiny"), np.random.default_rng(0)
    shapes = {f"model.layers.0.{name}": shape for name, shape in SHAPES.items()}
    shapes |= {"model.embed_tokens": (len(WORDS), WIDTH), "model.norm": (WIDTH,)}
    tensors = {
        f"{name}.weight": rng.normal(len(shape) == 1, 0.15, shape).astype("float32")
        for name, shape in shapes.items()
    }
    ulpine.save_safetensors(folder / "model.safetensors", tensors)
    config = llama.Config(HEADS, GROUPS, 100.0, 1e-5)._asdict()
    config |= {"model_type": "llama", "num_hidden_layers": 1}
    (folder / "config.json").write_text(json.dumps(config))
    vocabulary = {word: i for i, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)


def test_decoding_with_a_cache_agrees_with_one_pass(checkpoint, on_ulpine):
    config, weights = llama.load(checkpoint)
    written = list(llama.generate(config, weights, TOKENS[:4], 8))
    whole = np.array([*TOKENS[:4], *written[:-1]], "int32")
    logits, _ = jax.jit(llama.forward, static_argnums=0)(config, weights, whole)
    assert written == logits[3:].argmax(-1).tolist()


@pytest.mark.parametrize("format", llama.BLOCK_FORMATS)
def test_weights_decode_to_what_the_format_holds(format):
    matrix = np.random.default_rng(0).standard_normal((8, 128), np.float32)
    expected = ulpine.quantize(matrix, llama.BLOCK_FORMATS[format]).dequantize("f32")
    decoded = llama.values_of(llama.quantize(matrix, format), "float32")
    np.testing.assert_allclose(decoded, np.asarray(expected), rtol=2e-7)


def test_the_model_is_sound_in_bf16(checkpoint):
    config, weights = llama.load(checkpoint)
    report = ulpine.jax.audit(lambda w: llama.forward(config, w, TOKENS)[0], weights, format="bf16")
    assert not report.faults, report
    assert {op.scope.split("/")[1] for op in report.ops if "layer0/" in op.scope} == {
        "norm",
        "attention",
        "mlp",
    }


def test_the_script_compares_formats_and_back_ends(checkpoint, monkeypatch, capsys):
    options = ["--model", checkpoint, "--formats", "f32", "int4", "--tokens", "6"]
    monkeypatch.setattr(sys, "argv", ["llama.py", *options])
    llama.main()
    _, wide, narrow, *_ = (line.split() for line in capsys.readouterr().out.splitlines())
    assert (wide[0], wide[-1], narrow[0]) == ("f32", "yes", "int4")
    assert float(narrow[2]) == pytest.approx(float(wide[2]), rel=0.2)
    assert narrow[2] != wide[2]
