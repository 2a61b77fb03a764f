#!/usr/bin/env python3
"""Fills corpus/ from the project's test data, in the form that each target reads."""

import json
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
SOURCE = FUZZ.parent / "resilience-runtime/src"
PROTOCOLS = ["chat", "responses", "anthropic", "gemini"]

# A text for each type after the first, in the order of targets/types.rs.
OTHER_TYPES = [
    "From [1]: [{name: 'cod', grams: '1.5'}]",
    "<think>hard?</think>\nThe answer is **Easy**.",
    "After 3 tries:\n```json\n-42\n```",
    '{"value": "True"}',
    '{"OP": "Add", "left": {"op": "literal", "value": "3"}, "right": {"op": "literal", "value": 1.0}}',
    '[{"a": 1, "cookTime": 2}, "127.0.0.1", "7", []]',
    '{"a": {"ok": "3"}, "b": {"ERR": "no"}}',
    "('a', 1, HARD)",
    '{"Name": "a", "name": "b", "rest": [1e3, null, {}]}',
    '<|channel>thought\n{"title": "a"}<channel|>{"value" {"title" = """b""",,}}',
    '{1: [, "a", null], "20": []}',
    '{number: "1", time: 5, total: {"of": 1, "by": 2}, "x": [1]}',
    "{Time: '5'}",
    '{"of": {"of": [1, [2]], "by": 2}, "by": 3}',
]
VECTORS = [
    '{"data":[{"index":1,"embedding":[3,4]},{"index":0,"embedding":[1.0,2.0]}],"usage":{"prompt_tokens":2}}',
    '{"embeddings":[{"values":[1,2]},{"values":[3,4]}]}',
]


def rows(folder):
    for path in sorted((SOURCE / folder / "tests").glob("*.jsonl")):
        yield from map(json.loads, path.read_bytes().splitlines())


def outputs():
    for row in rows("output"):
        yield b"\0" + row["text"].encode()
    for choice, text in enumerate(OTHER_TYPES, 1):
        yield bytes([choice]) + text.encode()


def reply(protocol, request, body, status=200, headers=()):
    head = "|".join([str(status), *map(":".join, headers)])
    return bytes([protocol % 4, request, 20]) + f"{head}\n{body}".encode()


def replies():
    for number, row in enumerate(rows("wire")):
        yield reply(number, number % 3, row["body"], row["status"], row["headers"].items())
    for protocol, name in enumerate(PROTOCOLS):
        stream = (FUZZ / f"seeds/{name}.sse").read_text(encoding="utf-8")
        yield reply(protocol, 0, stream + "data: [DONE]\n\n")
        yield reply(protocol, 1, stream.replace("\n", "\r\n"))
        for event in stream.strip().split("\n\n"):
            yield reply(protocol, 1, event + "\n\n")
            # A whole reply has the form of an event, or of the part of it that tells everything.
            data = json.loads(event.split("data: ")[1])
            yield reply(protocol, 1, json.dumps(data.get("response") or data.get("message") or data))
    for body in VECTORS:
        yield reply(0, 2, body)


for target, inputs in [("output", outputs()), ("reply", replies())]:
    folder = FUZZ / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)
