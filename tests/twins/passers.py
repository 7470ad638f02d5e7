"""Writes PTX kernels whose threads pass by barriers and warp operations at random.

A kernel has only one kind of them. A thread's nth meets the nth of all that have not ended, so
there is no deadlock and exactly one right result. Each condition ends in a shift, and so seems to
the rewriter to be alike in a whole warp. That is often wrong, and the twin must not mind.
But bar.red must not find a warp split, so only whole warps pass it by.
"""

import argparse
import random

HEADER = """.version 8.0
.target sm_80
.address_size 64
.global .align 4 .b8 totals[32];
.global .align 4 .b8 cells[4096];
.const .align 4 .b8 table[64];"""

START = """(.param .u64 out, .param .u64 in, .param .u32 n, .param .u32 seed) {
.reg .b32 %block, %warp, %own, %index, %r<999>; .reg .pred %p<999>; .reg .b64 %out;
ld.param.u64 %out, [out]; ld.param.u32 %block, [seed];
mov.u32 %index, %tid.x; mov.u32 %r0, %ctaid.x; mad.lo.u32 %own, %index, 12345679, %block;
add.u32 %block, %block, %r0; shr.u32 %warp, %index, 5; add.u32 %warp, %warp, %block;
mad.lo.u32 %index, %r0, 64, %index; mad.wide.u32 %out, %index, 4, %out;"""

END = "END: or.b32 %own, %own, 1; red.global.add.u32 [%out], %own; ret; }"

SYNCS = [
    "vote.sync.ballot.b32 %r0, {vote}, -1; mad.lo.u32 %own, %own, 3, %r0;",
    "bar.red.popc.u32 %r0, 0, {vote}; mad.lo.u32 %own, %own, 3, %r0;",
    "shfl.sync.bfly.b32 %own, %own, 0, 31, -1;",
    "barrier.sync 0;",
]
VALUE_BITS = 12
MOST_DEPTH = 3


class Kernel:
    def __init__(self, number: int) -> None:
        self.random = random.Random(number)
        self.name = f"p{number}_g2x1x1_b{self.random.choice([32, 40, 64])}x1x1_s0"
        self.sync = self.random.choice(SYNCS)
        self.names = 0
        self.lines: list[str] = []

    def fresh(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def value(self) -> str:
        own = "%warp" if self.sync.startswith("bar.red") else "%own"
        source = self.random.choice(["%block", "%block", "%warp", own, own])
        mixed, value = self.fresh("%r"), self.fresh("%r")
        factor, term = self.random.getrandbits(30) | 1, self.random.getrandbits(30)
        self.lines.append(f"mad.lo.u32 {mixed}, {source}, {factor}, {term};")
        self.lines.append(f"shr.u32 {value}, {mixed}, {32 - VALUE_BITS};")
        return value

    def condition(self, odds: float) -> str:
        holds = self.fresh("%p")
        self.lines.append(f"setp.lt.u32 {holds}, {self.value()}, {int(odds * 2**VALUE_BITS)};")
        return holds

    def body(self, depth: int, exits: list[str]) -> None:
        for _ in range(self.random.randint(1, 3)):
            self.statement(depth, exits)

    def loop(self, depth: int, exits: list[str]) -> None:
        left, more = self.value(), self.fresh("%p")
        top, after = self.fresh("TOP"), self.fresh("AFTER")
        self.lines.append(f"rem.u32 {left}, {left}, {self.random.choice([3, 5, 9])}; {top}:")
        self.body(depth + 1, [*exits, after])
        self.lines.append(f"sub.s32 {left}, {left}, 1; setp.ge.s32 {more}, {left}, 0;")
        self.lines.append(f"@{more} bra {top}; {after}:")

    def branch(self, depth: int, exits: list[str]) -> None:
        other, after = self.fresh("OTHER"), self.fresh("AFTER")
        self.lines.append(f"@{self.condition(0.5)} bra {other};")
        self.body(depth + 1, [*exits, other, after])
        self.lines.append(f"bra {after}; {other}:")
        if self.random.random() < 0.5:
            self.body(depth + 1, [*exits, after])
        self.lines.append(f"{after}:")

    def statement(self, depth: int, exits: list[str]) -> None:
        choice = self.random.uniform(0, 1 if depth < MOST_DEPTH else 0.5)
        if choice < 0.17:
            self.lines.append("mad.lo.u32 %own, %own, 1664525, 77;")
        elif choice < 0.4:
            self.lines.append(self.sync.format(vote=self.condition(0.5)))
        elif choice < 0.5:
            self.lines.append(f"@{self.condition(0.2)} bra {self.random.choice(exits)};")
        elif choice < 0.75:
            self.loop(depth, exits)
        else:
            self.branch(depth, exits)

    def text(self) -> str:
        parts = [self.loop] + self.random.randint(1, 3) * [self.statement]
        self.random.shuffle(parts)
        for part in parts:
            part(0, ["END"])
        return "\n".join([f".visible .entry {self.name}{START}", *self.lines, END])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the number of the first kernel")
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    print(HEADER)
    for number in range(arguments.first, arguments.first + arguments.count):
        print(Kernel(number).text())


if __name__ == "__main__":
    main()
