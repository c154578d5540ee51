"""Servers of the tests' own, at the loopback address."""

import http.client
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn

from hazardformer.production.serving import create_app


class Client:
    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}/"

    def send(self, body, path="/predict", **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("GET" if body is None else "POST", path, body, headers)
        self.response = connection.getresponse()
        text = self.response.read().decode()
        connection.close()
        return self.response.status, text

    def predict(self, *persons, **query):
        status, text = self.send(json.dumps({"people": persons, **query}))
        answer = json.loads(text)
        assert status == (200 if "risks" in answer else 422), text
        return answer

    def risks(self, *persons, **query):
        return [row["risk"] for row in self.predict(*persons, **query)["risks"]]


@contextmanager
def serving(folder, **options):
    """Serve a folder, and give a client of it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(create_app(folder, **options), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Client(listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def behind_a_proxy(client, prefix):
    """Pass on requests as the manual describes: without the prefix, and to the host `localhost`."""

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(prefix):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("content-length", 0))) or None
            headers = dict(self.headers) | {"Host": "localhost"}
            status, text = client.send(body, self.path.removeprefix(prefix) or "/", **headers)
            self.send_response_only(status)
            for header in client.response.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST = forward

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}{prefix}"
        finally:
            proxy.shutdown()
