"""Confirms each .result by other means than the case: Python's library, or another algorithm."""

import hashlib
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from itertools import combinations, islice
from pathlib import Path

HERE = Path(__file__).parent


def randoms(state: int) -> Iterator[int]:
    while True:
        state ^= state << 13 & 0xFFFFFFFF
        state ^= state >> 17
        state ^= state << 5 & 0xFFFFFFFF
        yield state


def checksum(values: Iterable[int]) -> str:
    total = reduce(lambda total, value: (total * 31 + value) % 2**32, values, 0)
    return f"int {total - (total >> 31 << 32)}"


def sha256() -> str:
    digest = hashlib.sha256(bytes(r & 255 for r in islice(randoms(2), 65536))).digest()
    return f"long 0x{digest[:8].hex()}"


def lzw_codes() -> Iterator[int]:
    words = "the module runs beside its native twin and each result is checked.".split()
    text = "".join(words[r % 12] + " " for r in islice(randoms(3), 40000))[:100000]
    letters = {chr(code): code for code in range(256)}
    known, phrase = dict(letters), ""
    for letter in text:
        if phrase + letter not in known:
            yield known[phrase]
            known[phrase + letter] = len(known)
            known, phrase = dict(letters) if len(known) == 4096 else known, ""
        phrase += letter
    yield known[phrase]


def leaves(value: object) -> Iterator[int]:
    if isinstance(value, str):
        yield from value.encode()
    elif isinstance(value, (list, dict)):
        items = [x for pair in value.items() for x in pair] if isinstance(value, dict) else value
        for item in items:
            yield from leaves(item)
        yield len(value)
    else:
        yield value if isinstance(value, int) else 2


def json_records() -> Iterator[object]:
    notes = json.loads(r'[null, true, false, "say \"hi\"\n", [], {}]')
    draws = randoms(4)
    for _ in range(1500):
        yield {
            "id": next(draws) % 1000000,
            "note": notes[next(draws) % 6],
            "path": [0] + [-(r % 999 + 1) for r in islice(draws, next(draws) % 8)],
        }


def nbody() -> str:
    draws = randoms(5)
    bodies = [
        ([r % 2000 / 1000 for r in islice(draws, 3)], [0.0] * 3, 1 + next(draws) % 1000 / 1000)
        for _ in range(48)
    ]
    for _ in range(60):
        for (p, v, m), (q, w, n) in combinations(bodies, 2):
            pull = 0.001 * (math.dist(p, q) ** 2 + 0.01) ** -1.5
            for axis in range(3):
                v[axis] += (q[axis] - p[axis]) * n * pull
                w[axis] -= (q[axis] - p[axis]) * m * pull
        for p, v, _mass in bodies:
            p[:] = [x + 0.001 * speed for x, speed in zip(p, v)]
    return f"double {sum(m * math.hypot(*v) ** 2 / 2 for _, v, m in bodies):.7f} ± 1e-6"


def collatz(n: int) -> int:
    return 0 if n == 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)


def chase() -> Iterator[int]:
    successor = list(range(65536))
    for i, r in zip(range(65535, 0, -1), randoms(6)):
        successor[i], successor[r % i] = successor[r % i], successor[i]
    node = 0
    while node := successor[node]:
        yield node


@cache
def distance(a: str, b: str) -> int:
    if not a or not b:
        return len(a + b)
    replaced = distance(a[1:], b[1:]) + (a[0] != b[0])
    return min(replaced, distance(a[1:], b) + 1, distance(a, b[1:]) + 1)


def search() -> str:
    words = re.findall("[a-z]+", (HERE / "wasi/search.txt").read_text().lower())
    queries = "lighthuose wether stairrs harbor lantren mornign notbook fishrmen clokwork suplies"
    lines = ["stdout"]
    for query in [*queries.split(), "horizen", "aprentice"]:
        shortest, index = min((distance(query, word), i) for i, word in enumerate(words))
        lines.append(f"{query} {words[index]} {shortest}")
    return "\n".join(lines)


def crates() -> dict[str, str]:
    text = (HERE / "rust/orders.json").read_bytes()
    total = sum(line["count"] * line["cents"] for o in json.loads(text) for line in o["lines"])
    matches = re.finditer(rb'"item":"[a-m][a-z]+","count":[0-9]{2}', text)
    results = {
        **dict.fromkeys(["json", "serialise", "read_lazily", "read_eagerly"], total),
        **dict.fromkeys(["deflate", "inflate"], sum(text)),
        **{f"sha256_{size}": sum(hashlib.sha256(text[:size]).digest()) for size in (64, 8192)},
        "regex": sum(found.end() for found in matches),
    }
    return {f"rust/crates.bench_{name}": f"long {value}" for name, value in results.items()}


def main() -> int:
    tree_keys = sorted({r % 100000 for r in islice(randoms(7), 4000)})
    results = {
        "c/chase": checksum(chase()),
        "c/interpreter": f"int {sum(map(collatz, range(1, 301)))}",
        "c/json": checksum(leaves(list(json_records()))),
        "c/lzw": checksum(lzw_codes()),
        "c/nbody": nbody(),
        "c/sha256": sha256(),
        "c/sort": checksum(sorted(islice(randoms(1), 20000))),
        "c/tree": checksum(key + key % 40 for key in tree_keys),
        "micro/copy": "int 0x01010101",
        "micro/fib": f"int {round(((1 + 5**0.5) / 2) ** 20 / 5**0.5)}",
        "micro/indirect": "int -7",
        "wasi/search": search(),
        **crates(),
    }
    wrong = 0
    for name, result in results.items():
        if (HERE / f"{name}.result").read_text(encoding="utf-8") != result + "\n":
            print(f"{name}.result should hold:\n{result}")
            wrong += 1
    print(f"{len(results) - wrong} of {len(results)} expectations confirmed")
    return min(wrong, 1)


if __name__ == "__main__":
    sys.exit(main())
