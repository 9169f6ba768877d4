"""A loopback server that speaks OpenAI's and Anthropic's protocols, and answers as a test tells it to."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    time: float
    attempt: int = 0
    """How often the same text came before."""

    @property
    def text(self):
        """The last message, without its fence."""
        message = self.body["messages"][-1]["content"] if "messages" in self.body else ""
        match = re.fullmatch(r"<([\w-]+)>\n(.*)\n</\1>", message, re.DOTALL)
        return match[2] if match else message


@dataclass
class Raw:
    """A whole HTTP reply. Status 0 hangs up without one."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def error(status, message, code=None, **headers):
    body = {"error": {"message": message, "type": code, "code": code}}
    return Raw(status, body, {name.replace("_", "-"): value for name, value in headers.items()})


def completion(content, *, finish="stop", refusal=None, model="scripted-1", tokens=(5000, 7)):
    content = content if content is None or isinstance(content, str) else json.dumps(content)
    message = {"role": "assistant", "content": content, "refusal": refusal}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return Raw(
        200, {"model": model, "choices": [{"message": message, "finish_reason": finish}], "usage": usage}
    )


def anthropic_message(content, *, stop="end_turn"):
    blocks = [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": json.dumps(content)}]
    usage = {"input_tokens": 100, "cache_read_input_tokens": 20, "output_tokens": 7}
    return Raw(200, {"model": "scripted-1", "content": blocks, "stop_reason": stop, "usage": usage})


def embeddings(request, *, model="scripted-1", read_at_most=10**9):
    """A vector of the counts of a, e and the rest, in reverse order, as a server is free to send them."""
    texts = [" ".join(text.split()[:read_at_most]) for text in request.body["input"]]
    data = [
        {"index": n, "embedding": [t.count("a"), t.count("e"), len(t.split())]} for n, t in enumerate(texts)
    ]
    usage = {"prompt_tokens": sum(len(text.split()) for text in texts)}
    return Raw(200, {"model": model, "data": data[::-1], "usage": usage})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body, time.monotonic())
        with server.lock:
            request.attempt = server.attempts[request.text] = server.attempts.get(request.text, -1) + 1
            server.requests.append(request)
        reply = server.script(request)
        reply = reply if isinstance(reply, Raw) else completion(reply)
        self.close_connection = not reply.status
        if reply.status:
            content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
            with suppress(ConnectionError):
                self.send_response(reply.status)
                headers = {"content-type": "application/json", "content-length": len(content)} | reply.headers
                for name, value in headers.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    connections = 0

    def verify_request(self, request, address):
        self.connections += 1
        return True

    @property
    def texts(self):
        return [request.text for request in self.requests]

    def handle_error(self, request, address):
        with suppress(ConnectionError):
            raise


@contextmanager
def serving(script):
    """`script` takes a Request, and gives a Raw reply or the content of a good one.

    Each server has a path of its own, so that one which reuses a port shares no cached answers.
    """
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests, server.attempts, server.lock = script, [], {}, threading.Lock()
        server.url = f"http://127.0.0.1:{server.server_port}/{time.time_ns()}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
