"""Says who botocore signs as. Usage: oracle.py PEM, a file with the stand-ins' certificate and key.

It prints the stand-ins' ports, and then one line of JSON for each setup that it reads.
"""

import json
import os
import ssl
import sys
from typing import Any

import botocore.credentials
import botocore.loaders
import botocore.session
import botocore.tokens
from stand_in import Listener

# Reading the service models is most of a session's cost.
LOADER = botocore.loaders.create_loader()
# botocore wants its optional C library for `aws login`, though only a refresh uses it.
botocore.credentials.EC = botocore.credentials.EC or object()


def describe_cluster(args: dict[str, str], env: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(env)
    # botocore works these out when it is imported.
    cache = os.path.expanduser("~/.aws/sso/cache")
    botocore.credentials.SSOProvider._SSO_TOKEN_CACHE_DIR = cache
    botocore.tokens.SSOTokenProvider._SSO_TOKEN_CACHE_DIR = cache

    # The rules for arguments are amazon.aws's.
    profile = args.get("profile") or env.get("AWS_PROFILE") or env.get("AWS_DEFAULT_PROFILE")
    if profile and "AWS_ACCESS_KEY_ID" in env and args.get("access_key") != "":
        raise ValueError("both a profile and keys")
    session = botocore.session.Session(profile=profile)
    session.register_component("data_loader", LOADER)
    if "AWS_REGION" in env:
        session.set_config_variable("region", env["AWS_REGION"])
    session.create_client("eks", endpoint_url=args.get("endpoint_url")).describe_cluster(name="prod")


def main() -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(sys.argv[1])
    names = ["plain", "secure", "proxy-a", "proxy-b"]
    print(json.dumps([Listener(name, tls).server_port for name in names]), flush=True)
    for line in sys.stdin:
        setup: dict[str, Any] = json.loads(line)
        said = "no error"
        try:
            describe_cluster(setup["args"], setup["env"])
        except Exception as error:
            said = f"{type(error).__name__}: {error}"
        print(json.dumps(said), flush=True)


main()
