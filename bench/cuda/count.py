"""Counts the instructions of the main CUDA kernels on sm_90, and fails if one is over its budget.

Counts are not timings. They show only whether a kernel could keep up with an H100's memory.

A kernel's hot path is its longest path that calls no function, since rare work is in COLD ones,
and that takes no exit for a divergent warp. So it bounds every option that the kernel tests for.
"""

import argparse
import functools
import re
import subprocess
import sys
from typing import NamedTuple

# An H100 SXM: bytes a second, and the instructions that all its threads can issue in a second.
BANDWIDTH, ISSUE_RATE = 3.0e12, 132 * 4 * 32 * 1.98e9
SM_REGISTERS, SM_THREADS = 65536, 2048
MOST_SLOTS, LEAST_IN_FLIGHT = 0.55, 32 * 1024

BF16, SILU = "(mxk_dtype)3", "(mxk_activation)0"
MXFP8, MXFP4, NVFP4, NONE = (f"(format){number}" for number in range(4))


class Row(NamedTuple):
    name: str
    kernel: str
    bytes: float  # read and written for each element
    elements: int = 32  # of a thread
    threads: int = 256  # of a block
    budget: float = MOST_SLOTS


def norm(name: str, centres: bool, adds: bool, format: str, bytes: float) -> Row:
    flags = f"{centres}, {adds}".lower()
    return Row(name, f"normalise_usual<{BF16}, {flags}, {format}>", bytes, threads=128)


# A row with a budget of its own misses MOST_SLOTS, as docs/cuda.md explains, and must not grow.
ROWS = (
    Row("to mxfp8", f"quantize_along<{BF16}, {MXFP8}>", 3 + 1 / 32, 64),
    Row("to mxfp8, axis 0", f"quantize_down<{BF16}, {MXFP8}, false>", 3 + 1 / 32, 64),
    Row("to mxfp4", f"quantize_along<{BF16}, {MXFP4}>", 2.5 + 1 / 32, 64),
    Row("to nvfp4", f"quantize_along<{BF16}, {NVFP4}>", 2.5 + 1 / 16, 64),
    Row("nvfp4's global scale", f"find_peak<{BF16}, true>", 2, 64),
    Row("from mxfp8", f"dequantize_along<{BF16}, 8>", 3 + 1 / 32),
    Row("from mxfp4", f"dequantize_along<{BF16}, 4>", 2.5 + 1 / 32, 64),
    Row("fake mxfp4", f"quantize_for_training<{BF16}, {MXFP4}, true, false>", 4, 64),
    Row(
        "to nvfp4, turned and stochastic",
        f"quantize_for_training<{BF16}, {NVFP4}, false, true>",
        2.5 + 1 / 16,
        budget=1.42,
    ),
    Row("to mxfp8, both axes", f"quantize_down<{BF16}, {MXFP8}, true>", 4 + 1 / 16, 64),
    Row("swiglu", f"gate_runs<{BF16}, {SILU}, {NONE}, true>", 6, 16),
    Row("swiglu + mxfp8", f"gate_runs<{BF16}, {SILU}, {MXFP8}, true>", 5 + 1 / 32, 16, budget=0.68),
    Row("swiglu, backward", f"differentiate_runs<{BF16}, {SILU}, true>", 10, 16),
    norm("add + rms_norm", False, True, NONE, 8),
    norm("add + layer_norm", True, True, NONE, 8),
    norm("rms_norm", False, False, NONE, 4),
    norm("add + rms_norm + mxfp8", False, True, MXFP8, 7 + 1 / 32),
    norm("add + rms_norm + mxfp4", False, True, MXFP4, 6.5 + 1 / 32),
    norm("add + rms_norm + nvfp4", False, True, NVFP4, 6.5 + 1 / 16),
    norm("rms_norm + mxfp8", False, False, MXFP8, 3 + 1 / 32)._replace(budget=0.71),
)


class Instruction(NamedTuple):
    predicate: str
    opcode: str
    operands: str


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def registers_by_symbol(module: str) -> dict[str, int]:
    usage = output("cuobjdump", "--gpu-architecture=sm_90", "--dump-resource-usage", module)
    return {name: int(count) for name, count in re.findall(r"Function (\S+):\s+REG:(\d+)", usage)}


def disassemble(module: str, symbols: list[str]) -> dict[str, list[Instruction]]:
    only = f"--function={','.join(symbols)}"
    sass = output("cuobjdump", "--gpu-architecture=sm_90", "--dump-sass", only, module)
    line = re.compile(r"/\*[0-9a-f]{4,}\*/\s+(@\S+ )?(\S+?)( [^;]*)?;")
    parts = re.split(r"Function : (\S+)", sass)
    return {
        symbol: [Instruction(*fields) for fields in line.findall(text)]
        for symbol, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def hot_path(code: list[Instruction]) -> list[Instruction]:
    def successors(at: int) -> list[int]:
        predicate, opcode, operands = code[at]
        is_conditional = bool(predicate) or "," in operands
        if opcode.startswith("BRA") and not opcode.startswith(("BRA.DIV", "BRA.CONV")):
            return [int(operands.split()[-1], 16) // 16] + [at + 1] * is_conditional
        return [at + 1] if predicate or not opcode.startswith(("EXIT", "CALL")) else []

    @functools.cache
    def longest_from(at: int) -> tuple[float, int | None]:
        """Its length, and the next instruction. A loop overflows the stack."""
        end = 0 if code[at].opcode == "EXIT" else -float("inf")
        rests = [(longest_from(each)[0], each) for each in successors(at)]
        length, following = max([(end, None), *rests], key=lambda rest: rest[0])
        return length + 1, following

    sys.setrecursionlimit(4 * len(code) + 1000)
    if longest_from(0)[0] < 0:
        raise ValueError("every path of a kernel calls a function")
    path: list[Instruction] = []
    at: int | None = 0
    while at is not None:
        path.append(code[at])
        at = longest_from(at)[1]
    return path


def bytes_in_flight(path: list[Instruction]) -> int:
    """The most that a thread has asked for, when it first needs any of that."""
    awaited: set[int] = set()
    most = pending = 0
    for _, opcode, operands in path:
        target, *sources = [int(number) for number in re.findall(r"\bR(\d+)", operands)] or [0]
        if awaited.intersection(sources):
            awaited, pending = set(), 0
        if opcode.startswith("LDG"):
            width = re.search(r"\.[US]?(8|16|64|128)\b", opcode)
            size = int(width[1]) // 8 if width else 4
            awaited.update(range(target, target + max(size // 4, 1)))
            pending += size
            most = max(most, pending)
    return most


def resident_threads(registers: int, block: int) -> int:
    allocated = -(-registers // 8) * 8
    return min(SM_REGISTERS // allocated, SM_THREADS) // block * block


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("module", help="mxkit-cuda.so")
    module = parser.parse_args().module
    registers = registers_by_symbol(module)
    names = dict(zip(registers, output("c++filt", *registers).splitlines(), strict=True))
    symbols = [next(s for s in names if f"::{row.kernel}(" in names[s]) for row in ROWS]
    code = disassemble(module, symbols)

    print("| bf16 | Instructions an element | Issue slots | KB in flight |\n|---|--:|--:|--:|")
    over = []
    for row, symbol in zip(ROWS, symbols, strict=True):
        path = hot_path(code[symbol])
        each = len(path) / row.elements
        slots = each * BANDWIDTH / row.bytes / ISSUE_RATE
        in_flight = bytes_in_flight(path) * resident_threads(registers[symbol], row.threads)
        print(f"| {row.name} | {each:.1f} | {slots:.0%} | {in_flight // 1024} |")
        if slots > row.budget or in_flight < LEAST_IN_FLIGHT:
            over.append(row.name)
    if over:
        sys.exit(f"Over budget, or with too little in flight: {'; '.join(over)}")


if __name__ == "__main__":
    main()
