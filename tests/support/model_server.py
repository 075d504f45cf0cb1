"""A model server on loopback whose words are scripted.

It speaks Chat Completions ("chat"), Anthropic Messages ("anthropic"), OpenAI Responses ("responses"), Gemini
("gemini"), Bedrock's ConverseStream ("converse") and Ollama's own API ("ollama"), under any path prefix.
As in the real services, thinking counts against the output cap, and Anthropic bills a cache marker as a
write. An exception in the script is raised again when the server closes, so a broken test cannot pass as a
failing provider.

    with ModelServer(lambda call: {"verdict": "approve", "claims": []}) as server:
        settings = {"model": "openai-compatible:m", "base_url": server.url + "/v1"}
"""

import json
import re
import struct
import threading
import zlib
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ENDINGS = {
    "/chat/completions": "chat",
    "/messages": "anthropic",
    "/responses": "responses",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
    ":streamRawPredict": "anthropic",
    "/converse-stream": "converse",
    "/api/chat": "ollama",
}


@dataclass
class Call:
    api: str
    model: str
    kind: str | None
    """The schema's name, or its description on an API that does not name schemas."""
    schema: dict | None
    system: str
    prompt: str
    headers: dict
    """Names are in lower case."""
    body: dict
    path: str
    stream: bool

    @property
    def cap(self):
        """The limit on output tokens, by whichever name the API has for it."""
        nested = (self.body.get(name) or {} for name in ("generationConfig", "inferenceConfig", "options"))
        fields = self.body | {name: value for table in nested for name, value in table.items()}
        names = "max_tokens max_completion_tokens max_output_tokens maxOutputTokens maxTokens num_predict"
        return next((fields[name] for name in names.split() if name in fields), None)


@dataclass
class Reply:
    text: str | dict = ""
    """The model's words, or the error's message when the status is not 200."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    finish: str = "stop"
    """One of stop, length and content_filter; each API gets its own word for it."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    """How many of the input tokens were read from the cache."""
    thinking_tokens: int = 0
    """They are billed as output. If they reach the request's cap, the reply is cut off with no text."""
    written_tokens: int = 0
    """How many of the input tokens were written to Anthropic's cache."""
    model: str | None = None
    tool: str | None = None
    arguments: dict = field(default_factory=dict)
    body: bytes | dict | None = None
    """Sent in place of the API's own envelope."""
    cut: bool = False
    """Close the connection halfway through the body."""


def words(content):
    """All the text in a message, a list of parts or a list of messages."""
    if isinstance(content, list):
        return "".join(map(words, content))
    if isinstance(content, dict):
        return words([content.get(key) for key in ("text", "content", "parts", "output")])
    return content if isinstance(content, str) else ""


def converse_schema(body):
    shape = body.get("outputConfig", {}).get("textFormat")
    return shape and json.loads(shape["structure"]["jsonSchema"]["schema"])


def read_call(api, path, headers, body):
    messages = body.get("messages") or body.get("input") or body.get("contents") or []
    if isinstance(messages, str):
        messages = [{"content": messages}]
    rules = [message for message in messages if message.get("role") in ("system", "developer")]
    system = words([body.get("system"), body.get("instructions"), body.get("systemInstruction"), rules])
    prompt = "\n".join(words(message) for message in messages if message not in rules)
    shape = {
        "chat": (body.get("response_format") or {}).get("json_schema"),
        "anthropic": (body.get("output_config") or {}).get("format"),
        "responses": (body.get("text") or {}).get("format"),
        "gemini": {"schema": (body.get("generationConfig") or {}).get("responseJsonSchema")},
        "converse": {"schema": converse_schema(body)},
        "ollama": {"schema": body.get("format")},
    }[api] or {}
    schema = shape.get("schema")
    kind = shape.get("name") or (schema or {}).get("description")
    model = body.get("model") or "".join(re.findall(r"models?/(.+)[:/][\w-]+$", path))
    stream = bool(body.get("stream")) or path.endswith((":streamGenerateContent", "/converse-stream"))
    return Call(api, model, kind, schema, system, prompt, headers, body, path, stream)


def chat(reply, number):
    message = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        message["tool_calls"] = [
            {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        ]
    head = {"id": f"chat_{number}", "provider": "loopback", "created": 1_800_000_000, "model": reply.model}
    usage = {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
        "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
    }
    end = {"index": 0, "finish_reason": "tool_calls" if reply.tool else reply.finish}
    chunk = {**head, "object": "chat.completion.chunk"}
    return {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}, [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{**end, "delta": {}}], "usage": usage},
    ]


def anthropic(reply, number):
    if reply.tool:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": reply.arguments}
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block = {"type": "text", "text": reply.text}
        empty, delta = {**block, "text": ""}, {**block, "type": "text_delta"}
    reasons = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}
    end = {
        "stop_reason": "tool_use" if reply.tool else reasons.get(reply.finish, reply.finish),
        "stop_sequence": None,
    }
    usage = {
        "input_tokens": reply.input_tokens - reply.cached_tokens - reply.written_tokens,
        "cache_creation_input_tokens": reply.written_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "output_tokens": reply.output_tokens,
    }
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": reply.model}
    start = {**head, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    return {**head, **end, "content": [block], "usage": usage}, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": reply.output_tokens}},
        {"type": "message_stop"},
    ]


def responses(reply, number):
    item = {"id": f"item_{number}", "status": "completed"}
    place = {"item_id": item["id"], "output_index": 0}
    if reply.tool:
        arguments = json.dumps(reply.arguments)
        item |= {"type": "function_call", "call_id": f"call_{number}", "name": reply.tool}
        empty, item = {**item, "arguments": ""}, {**item, "arguments": arguments}
        delta = {"type": "response.function_call_arguments.delta", **place, "delta": arguments}
    else:
        item |= {"type": "message", "role": "assistant"}
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        empty, item = {**item, "content": []}, {**item, "content": content}
        delta = {"type": "response.output_text.delta", **place, "content_index": 0, "delta": reply.text}
    reason = {"stop": None, "length": "max_output_tokens", "content_filter": "content_filter"}[reply.finish]
    head = {"id": f"resp_{number}", "object": "response", "created_at": 1_800_000_000, "model": reply.model}
    whole = {
        **head,
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "output": [item],
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    events = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": empty},
        delta,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return whole, [{**event, "sequence_number": order} for order, event in enumerate(events)]


def gemini(reply, number):
    part = (
        {"functionCall": {"name": reply.tool, "args": reply.arguments}}
        if reply.tool
        else {"text": reply.text}
    )
    reason = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[reply.finish]
    whole = {
        "responseId": f"gemini_{number}",
        "modelVersion": reply.model,
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": reason}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
    }
    return whole, [whole]


def ollama_lines(reply):
    message = {"role": "assistant", "content": reply.text}
    if reply.tool:
        message["tool_calls"] = [{"function": {"name": reply.tool, "arguments": reply.arguments}}]
    counts = {"prompt_eval_count": reply.input_tokens, "eval_count": reply.output_tokens}
    lines = [
        {"message": {"role": "assistant", "content": "", "thinking": "Let me see."}, "done": False},
        {"message": message, "done": False},
        {
            "message": {"role": "assistant", "content": ""},
            "done": True,
            "done_reason": reply.finish,
            **counts,
        },
    ]
    return "".join(json.dumps({"model": reply.model, **line}) + "\n" for line in lines).encode()


def aws_event(kind, payload):
    """One message of AWS's binary event stream."""
    named = {":message-type": "event", ":event-type": kind, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", len(headers) + len(data) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + data
    return message + struct.pack(">I", zlib.crc32(message))


def converse_events(reply):
    reason = {"stop": "end_turn", "length": "max_tokens", "content_filter": "content_filtered"}[reply.finish]
    total = reply.input_tokens + reply.output_tokens
    usage = {"inputTokens": reply.input_tokens, "outputTokens": reply.output_tokens, "totalTokens": total}
    events = {
        "messageStart": {"role": "assistant"},
        "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": reply.text}},
        "contentBlockStop": {"contentBlockIndex": 0},
        "messageStop": {"stopReason": reason},
        "metadata": {"usage": usage, "metrics": {"latencyMs": 1}},
    }
    return b"".join(aws_event(*event) for event in events.items())


def as_billed(call, reply):
    """The reply once the thinking and the cache marker are counted."""
    if reply.thinking_tokens and reply.thinking_tokens + reply.output_tokens > call.cap:
        return replace(reply, text="", finish="length", output_tokens=call.cap)
    if call.api == "anthropic" and not reply.cached_tokens and "cache_control" in json.dumps(call.body):
        reply = replace(reply, written_tokens=reply.input_tokens)
    return replace(reply, output_tokens=reply.output_tokens + reply.thinking_tokens)


def encode(call, reply, number):
    """The content type and the bytes of a reply."""
    body = reply.body
    if body is None and reply.status != 200:
        error = {"code": reply.status} if call.api == "gemini" else {"type": "api_error"}
        body = {"type": "error", "error": {**error, "message": reply.text or f"status {reply.status}"}}
        plain = {"converse": {"message": reply.text}, "ollama": {"error": reply.text}}
        body = plain.get(call.api, body)
    if body is not None:
        return "application/json", body if isinstance(body, bytes) else json.dumps(body).encode()
    text = reply.text if isinstance(reply.text, str) else json.dumps(reply.text)
    usual = {
        "model": call.model,
        "input_tokens": len(call.system + call.prompt) // 4 + 1,
        "output_tokens": len(text) // 4 + 1,
    }
    given = {name: value for name, value in vars(reply).items() if value is not None}
    reply = as_billed(call, Reply(**{**usual, **given, "text": text}))
    if call.api == "ollama":
        return "application/x-ndjson", ollama_lines(reply)
    if call.api == "converse":
        return "application/vnd.amazon.eventstream", converse_events(reply)
    speak = {"chat": chat, "anthropic": anthropic, "responses": responses, "gemini": gemini}[call.api]
    whole, events = speak(reply, number)
    if not call.stream:
        return "application/json", json.dumps(whole).encode()
    lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
    return "text/event-stream", "".join(lines + ["data: [DONE]\n\n"] * (call.api == "chat")).encode()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("content-length") or 0))
        path = self.path.partition("?")[0]
        api = next((api for ending, api in ENDINGS.items() if path.endswith(ending)), None)
        if path.endswith("/api/show") and self.server.ollama_context:
            shown = {"model_info": {"qwen3.context_length": self.server.ollama_context}}
            return self.send(Reply(), "application/json", json.dumps(shown).encode())
        if api is None or self.command != "POST":
            # 426 tells a client that tries a WebSocket to use plain HTTP.
            status = 426 if self.headers.get("upgrade") else 404
            return self.send(Reply(status=status), "application/json", b'{"error": {"message": "no route"}}')
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = read_call(api, path, headers, json.loads(raw))
        with self.server.lock:
            self.server.requests.append(call)
            number = len(self.server.requests)
        try:
            reply = self.server.reply(call)
        except Exception as error:
            self.server.errors.append(error)
            reply = Reply(f"the script failed: {error!r}", status=400)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        return self.send(reply, *encode(call, reply, number))

    do_GET = do_HEAD = do_POST

    def send(self, reply, content_type, data):
        self.send_response(reply.status)
        for name, value in {
            "content-type": content_type,
            "content-length": len(data),
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data[: len(data) // 2] if reply.cut else data)
        self.close_connection |= reply.cut


class ModelServer(ThreadingHTTPServer):
    """`reply(call)` returns text, a dict to send as JSON text, or a `Reply`. It runs on its own thread."""

    request_queue_size = 128

    def __init__(self, reply, ollama_context=None):
        """With `ollama_context` it is an Ollama whose models were trained for so many tokens."""
        super().__init__(("127.0.0.1", 0), Handler)
        self.reply, self.ollama_context = reply, ollama_context
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.errors = []
        self.lock = threading.Lock()

    def handle_error(self, *_):
        """Clients that time out or are killed hang up, which is no fault."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        if self.errors:
            raise self.errors[0]
