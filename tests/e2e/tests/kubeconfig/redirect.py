"""A Kubernetes endpoint that is ready, and answers every review with a redirect that echoes the token.

Usage: redirect.py PORT PEM LOCATION
"""

import itertools
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT, PEM, LOCATION = sys.argv[1:]
STATUSES = itertools.cycle([307, 308, 302, 301, 303])


class Handler(BaseHTTPRequestHandler):
    def answer(self, status: int, body: str) -> None:
        self.send_response(status)
        self.send_header("Location", LOCATION)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        self.answer(200, "ok")

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        print(self.headers["Authorization"], flush=True)
        self.answer(next(STATUSES), self.headers["Authorization"])


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(PEM)
server = ThreadingHTTPServer(("127.0.0.1", int(PORT)), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()
