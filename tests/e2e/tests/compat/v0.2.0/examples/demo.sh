#!/usr/bin/env bash
# A platform from nothing, by piping JSON: a state bucket, a cluster that answers, and three Fargate
# profiles in parallel. Then the same again, which changes nothing, and a teardown. There is no
# sleep and no retry here, because the modules do their own waiting.
#
#   cargo xtask demo      runs this against the simulator
#   demo.sh --check       only says what it would do
#
# For a real account, which will be charged, put the modules on PATH, create the three roles named
# below, and set DEMO_ACCOUNT and DEMO_SUBNETS (private ones in two zones, separated by commas).
set -euo pipefail

if [[ -z ${AWS_ENDPOINT_URL:-} && -z ${DEMO_ACCOUNT:-} ]]; then
    echo "Run 'cargo xtask demo', or set DEMO_ACCOUNT and DEMO_SUBNETS to use a real account." >&2
    exit 2
fi
account=${DEMO_ACCOUNT:-123456789012}
subnets=${DEMO_SUBNETS:-subnet-0a0000000000000a1,subnet-0a0000000000000b1}
cluster=converge-demo
bucket=converge-demo-state-$account
mode=${1:-}
if [[ -n $mode && $mode != --check ]]; then
    echo "usage: demo.sh [--check]" >&2
    exit 2
fi
# Stops here if one of these is not on PATH.
hash s3_state_bucket eks_cluster fargate_profile python3

up() {
    run s3_state_bucket "$bucket" <<JSON
{"name": "$bucket", "noncurrent_version_days": 90, "tags": {"Project": "demo"}}
JSON

    # Returns once the administrator has access and the Kubernetes API server answers.
    run eks_cluster "$cluster" <<JSON
{
  "name": "$cluster",
  "role_arn": "arn:aws:iam::$account:role/eks-cluster",
  "subnets": "$subnets",
  "access_entries": [{
    "principal_arn": "arn:aws:iam::$account:role/platform-admin",
    "policies": [{"policy": "AmazonEKSClusterAdminPolicy"}]
  }],
  "wait_for_endpoint": true
}
JSON

    # EKS creates one profile at a time and refuses the others. These three queue for themselves.
    local jobs=() namespace job
    for namespace in web batch monitoring; do
        run fargate_profile "$namespace" <<JSON &
{
  "name": "$namespace",
  "cluster_name": "$cluster",
  "role_arn": "arn:aws:iam::$account:role/eks-fargate",
  "selectors": [{"namespace": "$namespace"}],
  "wait": true
}
JSON
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job"; done
}

down() {
    # Deletes the profiles first, and returns when the cluster has let go of its network.
    run eks_cluster "$cluster" <<JSON
{"name": "$cluster", "state": "absent", "cascade": true, "wait": true}
JSON

    run s3_state_bucket "$bucket" <<JSON
{"name": "$bucket", "state": "absent"}
JSON
}

# run MODULE LABEL: passes standard input to the module, and prints its JSON result in short.
run() {
    "$1" ${mode:+"$mode"} | python3 -c '
import json, sys

module, label, mode = sys.argv[1:]
result = json.load(sys.stdin)
changed = "would change" if mode else "changed"
outcome = "FAILED" if result.get("failed") else changed if result["changed"] else "ok"
lines = [f"{outcome:<13} {module} {label}"]
lines += ["    {operation}: {summary}".format(**action) for action in result.get("actions", [])]
lines += ["    warning: " + warning for warning in result.get("warnings", [])]
if result.get("failed"):
    lines.append("    " + result["msg"])
elif result["changed"] and result.get("endpoint_ready"):
    lines.append("    Kubernetes answers at " + result["endpoint"])
sys.stdout.write("\n".join(lines) + "\n")
' "$1" "$2" "$mode"
}

heading() {
    printf '\n== %s (%d s in)\n' "$1" "$SECONDS"
}

heading "Stand the platform up"
up
heading "Run the same again"
up
heading "Tear it down"
down
heading "Done"
