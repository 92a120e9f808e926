"""A Llama-style language model in plain JAX, with its weights in each of several formats.

    python examples/llama.py --formats f32 bf16 int4 --text my_notes.txt

prints the size, perplexity and decoding speed of each format on ulpine and on XLA:CPU, and what
the model wrote. It needs `pip install huggingface_hub "tokenizers>=1" tqdm`.
"""

import argparse
import functools
import json
import time
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from tqdm import tqdm

import ulpine

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PLAIN_FORMATS = ("f32", "bf16")
BLOCK_FORMATS = {
    "int8": "s8:bf16:64",
    "int4": "s4:bf16:32",
    "mxfp8": "mxfp8",
    "mxfp4": "mxfp4",
    "nvfp4": "nvfp4",
}
PERPLEXITY_WINDOW = 256

SAMPLE_TEXT = """\
The ferry left the harbour a little after six, when the sky was still grey and the shops along the \
front were shut. There were only a few passengers on board: a farmer with two dogs, a nurse on her \
way to the clinic, and a boy who was going to spend the summer with his grandmother. The crossing \
usually takes about an hour, but that morning the wind had turned to the north, and the captain \
decided to follow the coast before heading out to the island. The boy stood at the rail and \
watched the town grow smaller. He had never been away from home for more than a week, and he was \
not sure what he would do in a place with one road, one school and no cinema. By the time they \
reached the pier, the clouds had broken up and the sun was shining on the water. His grandmother \
was waiting at the top of the steps. She took his bag, looked him up and down, and told him that \
he had grown, that he needed a haircut, and that breakfast was already on the table."""


class Config(NamedTuple):
    """The fields of a checkpoint's config.json that the weights' shapes do not give."""

    num_attention_heads: int
    num_key_value_heads: int
    rope_theta: float
    rms_norm_eps: float


class Blocks(NamedTuple):
    """A matrix in a block format."""

    codes: jax.Array  # [rows, columns]
    scales: jax.Array  # [rows, blocks]
    tensor_scale: jax.Array | None = None


def values_of(matrix, dtype, rows=slice(None)):
    """Decodes a matrix. ulpine fuses this into the product that uses it, so it is never stored."""
    if not isinstance(matrix, Blocks):
        return matrix[rows]
    codes, scales = matrix.codes[rows].astype(dtype), matrix.scales[rows].astype(dtype)
    if matrix.tensor_scale is not None:
        scales *= matrix.tensor_scale
    return (codes.reshape(*scales.shape, -1) * scales[..., None]).reshape(codes.shape)


def linear(x, matrix):
    return jnp.einsum("tk,nk->tn", x, values_of(matrix, x.dtype), preferred_element_type="float32")


@jax.named_scope("norm")
def rms_norm(config, x, gain):
    mean_square = jnp.mean(x * x, -1, keepdims=True)
    return (x * lax.rsqrt(mean_square + config.rms_norm_eps) * gain).astype(gain.dtype)


@jax.named_scope("rotary")
def rotate(config, x, positions):
    half = x.shape[-1] // 2
    angles = positions[:, None] * config.rope_theta ** (-np.arange(half, dtype="float32") / half)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    low, high = x[..., :half], x[..., half:]
    return jnp.concatenate([low * cos - high * sin, high * cos + low * sin], -1)


@jax.named_scope("attention")
def attend(config, layer, x, cache, start):
    heads, groups = config.num_attention_heads, config.num_key_value_heads
    positions = start + jnp.arange(len(x))
    qkv = linear(x, layer["qkv"]).reshape(len(x), heads + 2 * groups, -1).swapaxes(0, 1)
    q, k = jnp.split(rotate(config, qkv[:-groups], positions).astype(x.dtype), [heads])
    keys = lax.dynamic_update_slice(cache[0], k, (0, start, 0))
    values = lax.dynamic_update_slice(cache[1], qkv[-groups:].astype(x.dtype), (0, start, 0))

    q = q.reshape(groups, -1, *q.shape[1:])
    scores = jnp.einsum("ghqd,gkd->ghqk", q, keys, preferred_element_type="float32")
    visible = jnp.arange(keys.shape[1]) <= positions[:, None]
    shares = jax.nn.softmax(jnp.where(visible, scores * q.shape[-1] ** -0.5, -jnp.inf))
    mixed = jnp.einsum("ghqk,gkd->qghd", shares.astype(x.dtype), values)
    return linear(mixed.reshape(len(x), -1), layer["out"]), (keys, values)


@jax.named_scope("mlp")
def feed_forward(layer, x):
    gate, up = jnp.split(linear(x, layer["gate_up"]), 2, -1)
    return linear((jax.nn.silu(gate) * up).astype(x.dtype), layer["down"])


def forward(config, weights, tokens, caches=None, start=0):
    """The logits after each token, and the caches with these tokens added from `start` on."""
    x = values_of(weights["embedding"], weights["norm"].dtype, tokens).astype("float32")
    caches = list(caches or empty_caches(config, weights, len(tokens)))
    for i, layer in enumerate(weights["layers"]):
        with jax.named_scope(f"layer{i}"):
            normed = rms_norm(config, x, layer["norm1"])
            mixed, caches[i] = attend(config, layer, normed, caches[i], start)
            x += mixed
            x += feed_forward(layer, rms_norm(config, x, layer["norm2"]))
    head = weights.get("head", weights["embedding"])
    return linear(rms_norm(config, x, weights["norm"]), head), caches


def empty_caches(config, weights, length):
    gain = weights["norm"]
    shape = config.num_key_value_heads, length, len(gain) // config.num_attention_heads
    return [[jnp.zeros(shape, gain.dtype) for _ in "kv"] for _ in weights["layers"]]


@functools.partial(jax.jit, static_argnums=0, donate_argnums=3)
def next_token(config, weights, tokens, caches, start):
    logits, caches = forward(config, weights, tokens, caches, start)
    return logits[-1:].argmax(-1), caches


def generate(config, weights, prompt, count):
    """Yields the likeliest next token, `count` times."""
    tokens, start = np.asarray(prompt, "int32"), 0
    caches = empty_caches(config, weights, len(prompt) + count)
    for _ in range(count):
        chosen, caches = next_token(config, weights, tokens, caches, start)
        tokens, start = np.asarray(chosen), start + len(tokens)
        yield tokens.item()


@functools.partial(jax.jit, static_argnums=0)
def surprise(config, weights, tokens):
    """The negative log-likelihood of each token after the first."""
    logits, _ = forward(config, weights, tokens[:-1])
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[1:, None], 1)[:, 0]


def perplexity(config, weights, tokens):
    starts = range(0, len(tokens) - 1, PERPLEXITY_WINDOW)
    windows = [np.asarray(tokens[i : i + PERPLEXITY_WINDOW + 1], "int32") for i in starts]
    return float(np.exp(np.concatenate([surprise(config, weights, w) for w in windows]).mean()))


def find_file(model, name):
    if Path(model).is_dir():
        return str(Path(model, name))
    from huggingface_hub import hf_hub_download

    return hf_hub_download(model, name)


def load(model):
    """The configuration and weights of a checkpoint in a folder or on Hugging Face."""
    fields = json.loads(Path(find_file(model, "config.json")).read_bytes())
    if fields.get("model_type") != "llama" or fields.get("rope_scaling"):
        raise SystemExit(f"{model} is not a Llama model with plain rotary embeddings")
    tensors = ulpine.load_safetensors(find_file(model, "model.safetensors"))

    def stack(prefix, *names):
        return np.concatenate([np.asarray(tensors[f"{prefix}{name}.weight"]) for name in names])

    def layer(prefix):
        return {
            "norm1": stack(prefix, "input_layernorm"),
            "qkv": stack(prefix + "self_attn.", "q_proj", "k_proj", "v_proj"),
            "out": stack(prefix + "self_attn.", "o_proj"),
            "norm2": stack(prefix, "post_attention_layernorm"),
            "gate_up": stack(prefix + "mlp.", "gate_proj", "up_proj"),
            "down": stack(prefix + "mlp.", "down_proj"),
        }

    weights = {
        "embedding": stack("model.", "embed_tokens"),
        "layers": [layer(f"model.layers.{i}.") for i in range(fields["num_hidden_layers"])],
        "norm": stack("model.", "norm"),
    }
    if "lm_head.weight" in tensors:
        weights["head"] = stack("", "lm_head")
    return Config(*(fields[name] for name in Config._fields)), weights


def quantize(weights, format):
    """Every matrix in `format`. The gains set the activations' type: bf16 in bf16, else f32."""

    def convert(array):
        if format in PLAIN_FORMATS or array.ndim == 1:
            return array.astype(jnp.bfloat16 if format == "bf16" else "float32")
        codes, *scales = map(np.asarray, ulpine.quantize(array, BLOCK_FORMATS[format]).parts)
        return Blocks(codes.reshape(array.shape), *scales)

    return jax.tree.map(convert, weights)


def packed_bytes(weights):
    bits = (x.size * ulpine.ElementType(x.dtype).bits for x in jax.tree.leaves(weights))
    return sum(bits) // 8


def time_decoding(config, weights, prompt, count, label):
    """The tokens, and the median rate. The first two steps compile, so they are not counted."""
    tokens, times = [], []
    for token in tqdm(generate(config, weights, prompt, count), label, count, leave=False):
        tokens.append(token)
        times.append(time.perf_counter())
    return tokens, 1 / np.median(np.diff(times[1:]))


def compare(config, weights, prompt, text, count, label):
    """The perplexity, and the tokens and rate of each back end."""
    runs = {}
    for backend in ("cpu", "ulpine"):
        device = jax.devices(backend)[0]
        with jax.default_device(device):
            placed = jax.device_put(weights, device)
            runs[backend] = time_decoding(config, placed, prompt, count, f"{label} on {backend}")
    return perplexity(config, placed, text), runs["ulpine"], runs["cpu"]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    formats = [*PLAIN_FORMATS, *BLOCK_FORMATS]
    add("--formats", nargs="+", choices=formats, default=["f32", "bf16", "int8", "int4"])
    add("--prompt", default="The best way to learn a new language is")
    add("--tokens", type=int, default=48, help="how many to generate")
    add("--text", type=Path, help="a file on which to measure perplexity")
    options = parser.parse_args()
    if options.tokens < 3:
        parser.error("timing needs at least 3 tokens")
    if options.text and not options.text.is_file():
        parser.error(f"there is no file {options.text}")
    return options


def main():
    from tokenizers import Tokenizer

    options = parse_arguments()
    config, original = load(options.model)
    tokenizer = Tokenizer.from_file(find_file(options.model, "tokenizer.json")).compile()
    prompt = tokenizer.encode(options.prompt).ids
    text = tokenizer.encode(options.text.read_text("utf-8-sig") if options.text else SAMPLE_TEXT)
    if not prompt or len(text) < 2:
        raise SystemExit("the prompt needs at least one token, and the text two")

    print("format      MB  perplexity  ulpine tok/s  XLA:CPU tok/s  speed-up  same tokens")
    written = {}
    for format in options.formats:
        weights = quantize(original, format)
        score, (ours, our_rate), (xlas, xla_rate) = compare(
            config, weights, prompt, text.ids, options.tokens, format
        )
        print(
            f"{format:6} {packed_bytes(weights) / 1e6:7.1f} {score:11.2f} {our_rate:13.1f}"
            f" {xla_rate:14.1f} {our_rate / xla_rate:8.1f}x  {'yes' if ours == xlas else 'no'}"
        )
        written[format] = tokenizer.decode(prompt + ours)
    for format, story in written.items():
        print(f"\n{format}: {story}")


if __name__ == "__main__":
    main()
