"""Audits through JAX and the command line: planted faults, sound programs, and the report."""

import html.parser
import json
import linecache
import re
import subprocess
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import ulpine
from ulpine.jax import _export, _policy, audit, retype

COMMAND = Path(ulpine.__file__).parent / "bin" / "ulpine"
X, W = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32)


def source_of(op):
    return linecache.getline(op.file, op.line)


def unstable_softmax(x, w):
    logits = x * 3 + w
    shares = jnp.exp(logits)  # planted
    return shares / shares.sum(-1, keepdims=True)


def tiny_loss(x, w):
    hidden = jnp.tanh(x * w)
    faint = hidden * 1e-4  # planted
    return 1e-4 * jnp.sum(faint * 0.5 + hidden.size**-0.5 * lax.stop_gradient(hidden))


def descend(x, w):
    gradient = jax.grad(lambda w: jnp.mean(jnp.tanh(x @ w) ** 2))(w)
    return w - 0.01 * gradient  # planted


def late_then_early(x, w):
    def step(state, _):
        slow = state[0] * 4
        fast = state[1] * 100  # planted
        return (slow, fast), None

    return lax.scan(step, (x, w), length=12)[0]


def stalled_sum(x, w):
    return lax.fori_loop(0, 1000, lambda _, total: total + 0.001, x[0] ** 2 + 1)  # planted


def in_a_branch(x, w):
    def risky():
        return jnp.log((x + 1e-3) - x - 5e-4)  # planted

    return lax.cond(w[0, 0] == w[0, 0], risky, lambda: jnp.exp(x))


@pytest.mark.parametrize(
    ("function", "format", "fault", "op"),
    [
        (unstable_softmax, "f8e4m3fn", "overflow", "exponential"),
        (unstable_softmax, "f6e3m2fn", "overflow", "exponential"),
        (jax.grad(tiny_loss), "f16", "underflow", "multiply"),
        (descend, "bf16", "lost update", "subtract"),
        (late_then_early, "f16", "overflow", "multiply"),
        (stalled_sum, "bf16", "lost update", "add"),
        (in_a_branch, "bf16", "new NaN", "log"),
    ],
)
def test_a_planted_fault_comes_first_with_its_line(function, format, fault, op):
    report = audit(function, X, W, format=format)
    first = report.ops[0]
    assert (first.fault, first.op, first.backward) == (fault, op, fault == "underflow"), report
    assert "# planted" in source_of(first)
    assert f"{op} at test_audit.py:{first.line}" in str(report)


def block(x, w):
    normed = x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-8)
    scores = jnp.where(jnp.tri(64, dtype=bool), normed @ normed.T / 8, -jnp.inf)
    return x + jax.nn.gelu(jax.nn.softmax(scores) @ normed @ (w / 64))


def training_step(x, w):
    return w - 100 * jax.grad(lambda w: block(x, w).var())(w) - 0.1 * x


@pytest.mark.parametrize(
    ("function", "choice"),
    [
        (training_step, {"format": "bf16"}),
        (block, {"format": "f16"}),
        (block, {"ops": {"dot": "mxfp4"}}),
        (lambda x, w: jax.nn.softmax(x * 4), {"format": "f8e4m3fn"}),
        (lambda x, w: jax.nn.gelu(x / 20), {"format": "bf16"}),
    ],
)
def test_a_sound_program_has_no_faults_and_the_error_that_retype_gives(function, choice):
    report = audit(function, X, W, **choice)
    assert not report.faults, report
    with jax.default_device(jax.devices("ulpine")[0]):
        narrow = retype(function, choice.get("format"), ops=choice.get("ops"))(X, W)
        exact = jax.jit(function)(X, W)
    error = np.linalg.norm(narrow - exact) / np.linalg.norm(exact)
    assert report.result_error == pytest.approx(error, rel=1e-3)


def test_the_figures_are_those_that_numpy_gives():
    x, w = X * np.float32(10) ** np.arange(-8, 8, 0.25, np.float32) / 1e4, W
    report = audit(lambda x, w: (x * w) * x, x, w, format=jnp.float16)
    with np.errstate(all="ignore"):
        own = x * w
        low = (x.astype("f2") * w.astype("f2")).astype("f4")
        ideal, last = low * x, (low.astype("f2") * x.astype("f2")).astype("f4")

    second, first = report.ops
    flushed = (x.astype("f2") == 0) | (own.astype("f2") == 0)
    assert (first.count, first.overflows, first.underflows) == (x.size, 0, flushed.sum())
    assert (first.min, first.max, first.min_magnitude) == (own.min(), own.max(), abs(own).min())
    error = np.linalg.norm(low - own) / np.linalg.norm(own)
    assert first.own_error == first.total_error == pytest.approx(error, rel=1e-5)
    assert (second.overflows, second.total_error) == ((abs(ideal) >= 65520).sum(), np.inf)
    assert second.overflows == np.isinf(last).sum()

    exponents, counts = np.unique(np.frexp(own)[1] - 1, return_counts=True)
    histogram = json.loads(report.to_json())["ops"][1]["exponents"]
    assert histogram == dict(zip(map(str, exponents), counts, strict=True))


def test_own_error_is_apart_from_inherited_error():
    rounded, doubled = audit(lambda x: jnp.sin(x) * 2, X, format="bf16").ops
    assert doubled.own_error == 0
    assert doubled.total_error == rounded.total_error == rounded.own_error > 1e-3


def test_ops_in_loops_and_branches_count_each_time_they_run():
    def f(x):
        def outer(i, y):
            y = lax.fori_loop(0, i, lambda _, y: jnp.sin(y), y)
            return lax.switch(i % 2, [jnp.cos, jnp.tanh, jnp.exp], y)

        return lax.fori_loop(0, 5, outer, x)

    counts = {op.op: op.count // X.size for op in audit(f, X, format="bf16").ops}
    assert counts == {"sine": 10, "cosine": 3, "tanh": 2, "exponential": 0}


def test_memory_does_not_grow_with_the_program():
    def temporary_bytes(length):
        def chain(x):
            for _ in range(length):
                x = jnp.sin(x[::-1]) + x
            return x

        artifact = _export.to_stablehlo(chain, array)
        policy = _policy.policy_text("bf16", None, None)
        return ulpine._core._Auditor(artifact, policy, "chain").temporary_bytes

    array = np.ones(1 << 20, np.float32)
    assert temporary_bytes(20) < temporary_bytes(5) + array.nbytes


def test_keys_closures_options_and_callbacks():
    calls = []

    def f(key, *, rows):
        y = jax.random.normal(key, (rows, 64)) @ W
        jax.debug.callback(calls.append, y, ordered=True)
        return y.argmax(), y

    report = audit(f, jax.random.key(1), rows=2, format="bf16")
    assert [op.op for op in report.ops] == ["_normal", "dot", "reduce"]
    assert len(calls) == 1


def test_bad_calls_are_explained():
    with pytest.raises(ulpine.InvalidInput, match="choose a format"):
        audit(jnp.sin, X)
    with pytest.raises(ulpine.InvalidInput, match="put jit, grad or vmap inside it"):
        jax.jit(lambda x: audit(jnp.sin, x, format="bf16"))(X)


def run_command(*arguments, stdin=None):
    line = [COMMAND, "audit", *map(str, arguments)]
    return subprocess.run(line, input=stdin, capture_output=True, text=True)


def test_the_command_reads_python_lines_and_scopes_from_hlo_text(tmp_path):
    scoped = jax.named_scope("head")(unstable_softmax)
    text = jax.jit(lambda x, w: scoped(x, w)).lower(X, W).as_text("hlo", debug_info=True)
    inputs = tmp_path / "inputs.safetensors"
    ulpine.save_safetensors(inputs, {"0": X, "1": W})
    done = run_command("-", inputs, "--format", "f8e4m3fn", "--json", "-", "--check", stdin=text)
    assert (done.returncode, done.stderr) == (1, "ulpine: the audit found faults\n")
    expected = json.loads(audit(scoped, X, W, format="f8e4m3fn").to_json())
    assert json.loads(done.stdout)["ops"][0] == expected["ops"][0] | {"scope": "<lambda>/head"}

    done = run_command("-", inputs, "-f", "f8e4m3fn", "--scope", "head=keep", "--check", stdin=text)
    assert done.returncode == 0
    assert "No faults" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "choose a format"), (["--op", "dot"], "--op takes NAME=FORMAT, not 'dot'")],
)
def test_the_command_explains_bad_options(options, message):
    done = run_command("-", *options, stdin="x = f32[] parameter(0)")
    assert done.returncode == 1
    assert message in done.stderr


HOSTILE = '"><img src=x onerror=document.title=1><script>document.title=2<\\/script>&amp;\x1b[2J'


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


def test_hostile_names_stay_text_in_a_browser_and_a_terminal(tmp_path):
    namespace = {"jax": jax, "name": HOSTILE}
    code = "def f(x):\n with jax.named_scope(name): return jax.numpy.exp(x * 9)"
    exec(compile(code, HOSTILE.replace("/", ""), "exec"), namespace)
    namespace["f"].__name__ = HOSTILE
    report = audit(namespace["f"], X, format="f16", scopes={HOSTILE: "f8e5m2"})
    assert "\x1b" not in str(report)
    assert json.loads(report.to_json())["ops"][0]["scope"] == HOSTILE

    # The browser reports what it made of the page, and the size at which it drew each plot.
    measure = "[...document.querySelectorAll('.total, .outside')].map(e => e.getBBox().width > 0)"
    probe = f"<p id=drawn></p><svg onload=\"drawn.textContent = 'drawn: ' + {measure}\"></svg>"
    path = tmp_path / "report.html"
    path.write_text(report.to_html().replace("</body>", probe + "</body>"))
    options = "--headless --no-sandbox --disable-background-networking --no-first-run --dump-dom"
    browser = ["chromium", *options.split(), f"--user-data-dir={tmp_path}", path.as_uri()]
    browser.append("--host-resolver-rules=MAP * ~NOTFOUND")
    page = Page(subprocess.run(browser, capture_output=True, text=True, check=True).stdout)

    assert not page.tags & {"img", "script", "link", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert {f"Audit of {HOSTILE}", HOSTILE, "drawn: true,true,false"} <= set(page.texts)
    assert report._repr_html_() in report.to_html()


def test_the_tutorial_prints_what_it_shows(on_ulpine, capsys):
    page = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
    namespace = {}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(compile(code, "model.py", "exec"), namespace)
    printed = capsys.readouterr().out.split()
    shown = " ".join(re.findall(r"```text\n(.*?)```", page, re.DOTALL)).split()

    # The order of a sum differs between CPUs, and 500 steps of training magnify that.
    for got, word in zip(printed, shown, strict=True):
        if re.fullmatch(r"\d[\d.]*(e.\d+)?%?", word):
            assert float(got.rstrip("%")) == pytest.approx(float(word.rstrip("%")), rel=0.25)
        else:
            assert got == word
