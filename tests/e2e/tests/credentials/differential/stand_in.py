"""Every server that a setup can reach, on loopback: EKS, STS, SSO, a container, an instance, proxies.

They keep no state. Each key that they issue spells out how it was got, and EKS refuses every call
with a message that says who signed it and which way it came.
"""

import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Listener(ThreadingHTTPServer):
    """A port. A proxy answers by itself, also inside a tunnel, and so connects to nothing."""

    request_queue_size = 64

    def __init__(self, name: str, tls: ssl.SSLContext) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.name, self.tls = name, tls
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request: object, client_address: object) -> None:
        """A client that does not trust the certificate hangs up, which is no fault."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener
    login = ""

    def setup(self) -> None:
        if self.server.name == "secure":
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()

    def log_message(self, *_: object) -> None:
        pass

    def do_CONNECT(self) -> None:
        self.login = self.headers.get("Proxy-Authorization", "")
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        super().setup()
        self.close_connection = False

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        status, reply = self.answer(urlsplit(self.path).path, body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply.encode())))
        if self.command == "PUT":
            self.send_header("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "21600")
        self.end_headers()
        self.wfile.write(reply.encode())

    do_POST = do_PUT = do_GET

    def route(self) -> str:
        signature = re.search(r"Credential=([^/]*)/\d+/([^/]*)/", self.headers.get("Authorization", ""))
        login = self.login or self.headers.get("Proxy-Authorization", "")
        prefix = urlsplit(self.path).path.split("/")[1]
        token = self.headers.get("X-Amz-Security-Token", "")
        return label(*(signature.groups() if signature else ()), token, prefix, self.server.name, login)

    def answer(self, path: str, body: str) -> tuple[int, str]:
        if "/clusters/" in path:
            # Backwards, or a module would mask the tokens in it.
            message = f"signed as {self.route()[::-1]}"
            return 403, json.dumps({"__type": "AccessDeniedException", "message": message})
        if path == "/latest/api/token":
            return 200, "instance-token"
        if path.endswith("/security-credentials/"):
            return 200, "node"
        if path.endswith("/security-credentials/node"):
            return 200, keys("INSTANCE", "2099-01-01T00:00:00Z")
        if path == "/container":
            return 200, keys(
                "CONTAINER" + label(self.headers.get("Authorization", "")), "2099-01-01T00:00:00+00:00"
            )
        if path.endswith("/federation/credentials"):
            asked = dict(parse_qsl(urlsplit(self.path).query))
            key = "SSO" + label(
                asked["account_id"], asked["role_name"], self.headers["x-amz-sso_bearer_token"], self.route()
            )
            role = {
                "accessKeyId": key,
                "secretAccessKey": "s",
                "sessionToken": "t",
                "expiration": 4070908800000,
            }
            return 200, json.dumps({"roleCredentials": role})
        if path.endswith("/token"):
            return 200, json.dumps({"accessToken": "refreshed" + self.route(), "expiresIn": 3600})
        return self.assume_role(dict(parse_qsl(body)))

    def assume_role(self, form: dict[str, str]) -> tuple[int, str]:
        if form["RoleArn"].endswith("denied"):
            return 403, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"
        action = form.pop("Action")
        form["RoleSessionName"] = re.sub(
            r"(botocore-session|converge)-\d+", "generated", form["RoleSessionName"]
        )
        key = action + label(*(f"{name}={form[name]}" for name in sorted(form)), self.route())
        role = (
            f"<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>s</SecretAccessKey>"
            "<SessionToken>t</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>"
        )
        result = f"<{action}Result><Credentials>{role}</Credentials></{action}Result>"
        return 200, f"<{action}Response>{result}</{action}Response>"


def label(*parts: str) -> str:
    """Text that can stand in an access key."""
    return "(" + re.sub(r"[^\w=;():.-]", "_", ";".join(parts)) + ")"


def keys(key: str, expiry: str) -> str:
    return json.dumps(
        {"Code": "Success", "AccessKeyId": key, "SecretAccessKey": "s", "Token": "t", "Expiration": expiry}
    )
