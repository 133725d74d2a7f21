"""A Kubernetes token webhook that checks EKS tokens with botocore's signer, and calls nobody.

It stands in for EKS's authenticator and for STS: a token is good if botocore, given the secret
key and this cluster's name, arrives at the same signature.

At /authorize it stands in for EKS's access policies, and lets that key do anything. While the file
`phase` in its folder says "unknown", no token is good yet, and while it says "denied", nothing is allowed.

Usage: webhook.py PORT CLUSTER REGION ACCESS_KEY SECRET_KEY
"""

import base64
import hmac
import json
import sys
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

PREFIX = "k8s-aws-v1."
PORT, CLUSTER, REGION, ACCESS_KEY, SECRET_KEY = sys.argv[1:]


def phase() -> str:
    file = Path("phase")
    return file.read_text() if file.exists() else "allowed"


def fault(token: str) -> str | None:
    """Why the token is not good, if it is not."""
    if not token.startswith(PREFIX) or "=" in token:
        return "not an EKS token"
    encoded = token.removeprefix(PREFIX)
    url = urlsplit(base64.urlsafe_b64decode(encoded + "=" * (-len(encoded) % 4)).decode())
    query = dict(parse_qsl(url.query))
    signature = query.pop("X-Amz-Signature")
    stamp = query["X-Amz-Date"]
    expected = {
        "Action": "GetCallerIdentity",
        "Version": "2011-06-15",
        "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
        "X-Amz-Credential": f"{ACCESS_KEY}/{stamp[:8]}/{REGION}/sts/aws4_request",
        "X-Amz-Date": stamp,
        "X-Amz-Expires": "60",
        "X-Amz-SignedHeaders": "host;x-k8s-aws-id",
    }
    if {name: value for name, value in query.items() if name != "X-Amz-Security-Token"} != expected:
        return "wrong parameters"
    if (url.scheme, url.netloc, url.path) != ("https", f"sts.{REGION}.amazonaws.com", "/"):
        return "wrong host"
    signed_at = datetime.strptime(stamp, "%Y%m%dT%H%M%SZ").replace(tzinfo=timezone.utc)
    if abs(datetime.now(timezone.utc) - signed_at) > timedelta(minutes=15):
        return "expired"

    unsigned = url._replace(query=urlencode(query)).geturl()
    request = AWSRequest("GET", unsigned, headers={"x-k8s-aws-id": CLUSTER})
    request.context["timestamp"] = stamp
    signer = SigV4QueryAuth(Credentials(ACCESS_KEY, SECRET_KEY), "sts", REGION)
    ours = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    return None if hmac.compare_digest(ours, signature) else "wrong signature"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/authorize"):
            is_ours = review["spec"].get("user") == ACCESS_KEY
            review["status"] = {"allowed": is_ours and phase() == "allowed"}
            if is_ours:
                print("allowed" if review["status"]["allowed"] else "denied", flush=True)
        else:
            why = "unknown" if phase() == "unknown" else fault(review["spec"]["token"])
            print(why or "accepted", flush=True)
            review["status"] = {"authenticated": why is None, "user": {"username": ACCESS_KEY}}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", int(PORT)), Handler)
print("listening", flush=True)
server.serve_forever()
