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
CONVERSE = [
    ("messageStart", {"role": "assistant"}),
    ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"reasoningContent": {"text": "hm", "signature": "c2ln"}}}),
    ("contentBlockStop", {"contentBlockIndex": 0}),
    ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"reasoningContent": {"redactedContent": "aGk="}}}),
    ("contentBlockDelta", {"contentBlockIndex": 2, "delta": {"text": "crème"}}),
    ("contentBlockStart", {"contentBlockIndex": 3, "start": {"toolUse": {"toolUseId": "a", "name": "f"}}}),
    ("contentBlockDelta", {"contentBlockIndex": 3, "delta": {"toolUse": {"input": '{"a":1}'}}}),
    ("messageStop", {"stopReason": "tool_use"}),
    ("metadata", {"usage": {"inputTokens": 8, "cacheReadInputTokens": 3, "outputTokens": 7}}),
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
    return bytes([protocol % 5, request, 20]) + f"{head}\n{body}".encode()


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
    content = [event["delta"] for _, event in CONVERSE if "delta" in event]
    yield reply(4, 1, json.dumps({"output": {"message": {"content": content}}, "stopReason": "end_turn"}))


def frame(kind, label, name, payload, other_headers=b""):
    strings = [(":message-type", kind), (label, name)]
    headers = b"".join(bytes([len(key), *key.encode(), 7, 0, len(value), *value.encode()]) for key, value in strings)
    return b"-" + other_headers + headers + b"\xfe" + json.dumps(payload, ensure_ascii=False).encode()


def frames():
    events = [frame("event", ":event-type", *event) for event in CONVERSE]
    every_type = b"".join(bytes([1, 120, kind, *bytes(size)]) for kind, size in enumerate([0, 0, 1, 2, 4, 8, 2, 2, 8, 16]))
    for other in [
        b"",
        frame("event", ":event-type", "new", {}, every_type),
        frame("exception", ":exception-type", "throttlingException", {"message": "Too many tokens"}),
        frame("error", ":error-code", "InternalFailure", {}),
        b"l\0\0\0\x20\0\0\0\x04",
        b"r\0\0",
    ]:
        yield bytes([20, 9]) + b"\xff".join([*events[:5], other, *events[5:]])


for target, inputs in [("frames", frames()), ("output", outputs()), ("reply", replies())]:
    folder = FUZZ / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(inputs):
        (folder / f"seed-{number}").write_bytes(content)
