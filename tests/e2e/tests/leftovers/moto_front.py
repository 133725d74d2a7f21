"""Stands in front of moto, which crashes on one call that it lacks, and refuses that call as EC2 would."""

import http.client
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

REFUSAL = b"<Response><Errors><Error><Code>InvalidAction</Code></Error></Errors></Response>"


class Front(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        status, answer = 400, REFUSAL
        if b"Action=DescribeSecurityGroupVpcAssociations" not in body:
            moto = http.client.HTTPConnection(sys.argv[1].removeprefix("http://"))
            moto.request("POST", self.path, body, dict(self.headers))
            reply = moto.getresponse()
            status, answer = reply.status, reply.read()
        self.send_response_only(status)
        self.send_header("content-length", str(len(answer)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(answer)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Front)
    Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    # The test's end closes this pipe.
    sys.stdin.read()
