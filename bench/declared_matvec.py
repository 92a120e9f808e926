"""Times a matvec whose weights are in declared 8-bit formats, relative to f8e4m3fn."""

import statistics

import numpy as np

import ulpine
from compare import ROUNDS, seconds_per_call

FORMATS = ["f8e4m3fn", "f8e4m3p3109", "f8e5m2p3109", "f8e3m4p3109", "f8e4m3b9fnuz"]
SIDE = 4096


def matvec(name: str):
    run = ulpine.compile(f"""
        x = bf16[{SIDE}] parameter(0)
        codes = {name}[{SIDE},{SIDE}] parameter(1)
        w = bf16[{SIDE},{SIDE}] convert(codes)
        ROOT y = f32[{SIDE}] dot(w, x), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}""")
    values = np.random.default_rng(0).standard_normal((SIDE, SIDE), np.float32)
    x, codes = ulpine.asliteral(values[0]).astype("bf16"), ulpine.asliteral(values).astype(name)
    return lambda: run(x, codes)


def main() -> None:
    runs = {name: matvec(name) for name in FORMATS}
    rounds = [{name: seconds_per_call(run) for name, run in runs.items()} for _ in range(ROUNDS)]
    for name in FORMATS:
        ratio = statistics.median(times[name] / times[FORMATS[0]] for times in rounds)
        print(f"{name:14} {1e3 * statistics.median(t[name] for t in rounds):6.3f} ms {ratio:5.2f}x")


if __name__ == "__main__":
    main()
