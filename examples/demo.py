"""Times one decoding step of a transformer block with int4 weights, on ulpine and on XLA:CPU.

Run it with `make demo`, which puts ulpine and the benchmarks in bench/ on the path.
"""

from compare import measure, start_compilers
from workloads import WORKLOADS, Draw


def main() -> None:
    print("A transformer block, 2,048 wide, with int4 weights: one token, through JAX.\n")
    start_compilers(via="jax", peer="cpu")
    # This raises an error if the two results disagree.
    times = measure(WORKLOADS["model/decode_int4"](Draw(seed=0)), via="jax", peer="cpu")
    print(f"{'':10}{'XLA:CPU':>12}{'ulpine':>12}{'speed-up':>12}")
    for step, key in [("run", "ms"), ("compile", "compile_ms")]:
        xla, ours, ratio = times[f"xla_{key}"], times[f"ulpine_{key}"], times[f"{step}_ratio"]
        print(f"{step:10}{xla:9.2f} ms{ours:9.2f} ms{ratio:11.1f}x")


if __name__ == "__main__":
    main()
