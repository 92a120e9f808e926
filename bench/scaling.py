"""Prints compile time per instruction for ever longer programs. It should not grow.

    scaling.py [-k REGEX] [--sizes N ...]

Switch off the disk cache first. Kernels that repeat are compiled once, as in real programs.
"""

import argparse
import re
import time

import ulpine

PREAMBLE = """
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
is_short {
  s = (s32[], f32[64,64]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  n = s32[] constant(3)
  ROOT c = pred[] compare(i, n), direction=LT
}
turn {
  s = (s32[], f32[64,64]) parameter(0)
  i = s32[] get-tuple-element(s), index=0
  x = f32[64,64] get-tuple-element(s), index=1
  one = s32[] constant(1)
  j = s32[] add(i, one)
  y = f32[64,64] multiply(x, x)
  ROOT t = (s32[], f32[64,64]) tuple(j, y)
}
ENTRY main {
x0 = f32[64,64] parameter(0)
w = f32[64,64] parameter(1)
at = s32[] parameter(2)
zero = f32[] constant(0)
"""

# Each is one link of a chain, which makes x$ from x@. The dollar sign stands for its number.
LINKS = {
    "elementwise": """
        a$ = f32[64,64] multiply(x@, w)
        x$ = f32[64,64] add(a$, x@)""",
    "distinct_constants": """
        c$ = f32[] constant($.5)
        b$ = f32[64,64] broadcast(c$), dimensions={}
        a$ = f32[64,64] multiply(x@, b$)
        x$ = f32[64,64] sine(a$)""",
    "layers": """
        d$ = f32[64,64] dot(x@, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
        t$ = f32[64,64] tanh(d$)
        x$ = f32[64,64] add(t$, x@)""",
    "norms": """
        r$ = f32[64] reduce(x@, zero), dimensions={1}, to_apply=sum
        b$ = f32[64,64] broadcast(r$), dimensions={0}
        x$ = f32[64,64] divide(x@, b$)""",
    "updates": """
        s$ = f32[1,1] dynamic-slice(x@, at, at), dynamic_slice_sizes={1,1}
        m$ = f32[1,1] multiply(s$, s$)
        x$ = f32[64,64] dynamic-update-slice(x@, m$, at, at)""",
    "loops": """
        s$ = (s32[], f32[64,64]) tuple(at, x@)
        l$ = (s32[], f32[64,64]) while(s$), condition=is_short, body=turn
        x$ = f32[64,64] get-tuple-element(l$), index=1""",
}


def chain(link: str, instructions: int, keeps_all: bool) -> str:
    """A program that gives the chain's last value, or every one, as a training step might."""
    count = instructions // link.count("\n")
    body = "".join(link.replace("$", str(i + 1)).replace("@", str(i)) for i in range(count))
    results = [f"x{i + 1}" for i in range(0 if keeps_all else count - 1, count)]
    shapes = ", ".join(["f32[64,64]"] * len(results))
    return f"{PREAMBLE}{body}\nROOT all = ({shapes}) tuple({', '.join(results)})\n}}"


def microseconds_each(link: str, instructions: int, keeps_all: bool) -> float:
    text = chain(link, instructions, keeps_all)
    start = time.perf_counter()
    ulpine.compile(text)
    return (time.perf_counter() - start) / instructions * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("-k", default="")
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000, 50000])
    options = parser.parse_args()
    print(f"{'us per instruction':30}", *(f"{size:8}" for size in options.sizes))
    for kind, link in LINKS.items():
        for name, keeps_all in [(f"{kind}/last", False), (f"{kind}/all", True)]:
            if re.search(options.k, name):
                times = (microseconds_each(link, size, keeps_all) for size in options.sizes)
                print(f"{name:30}", *(f"{each:8.1f}" for each in times), flush=True)


if __name__ == "__main__":
    main()
