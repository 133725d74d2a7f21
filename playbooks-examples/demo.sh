#!/usr/bin/env bash
# A platform from one document: a state bucket, a cluster that answers, three Fargate profiles and
# their roles. It is planned, applied, planned again, which finds nothing to do, and destroyed.
#
#   cargo xtask demo      runs this against the simulator
#   demo.sh --check       only plans
#
# For a real account, which will be charged, put converge on PATH, and set DEMO_ACCOUNT and
# DEMO_SUBNETS (private ones in two zones, separated by commas).
set -euo pipefail

if [[ -z ${AWS_ENDPOINT_URL:-} && -z ${DEMO_ACCOUNT:-} ]]; then
    echo "Run 'cargo xtask demo', or set DEMO_ACCOUNT and DEMO_SUBNETS to use a real account." >&2
    exit 2
fi
mode=${1:-}
if [[ -n $mode && $mode != --check ]]; then
    echo "usage: demo.sh [--check]" >&2
    exit 2
fi
# Stops here if it is not on PATH.
hash converge

account=${DEMO_ACCOUNT:-123456789012}
document=$(<"$(dirname "${BASH_SOURCE[0]}")/documents/demo.yml")
document=${document//123456789012/$account}
if [[ -n ${DEMO_SUBNETS:-} ]]; then
    document=${document/subnet-0a0000000000000a1, subnet-0a0000000000000b1/$DEMO_SUBNETS}
fi

heading() {
    printf '\n== %s (%d s in)\n' "$1" "$SECONDS"
}

heading "The document"
echo "$document"
heading "Plan"
converge plan - <<<"$document"
if [[ $mode == --check ]]; then
    exit
fi
heading "Apply"
converge apply - --yes <<<"$document"
heading "Plan again"
converge plan - --detailed-exitcode <<<"$document"
heading "Destroy"
converge destroy - --yes <<<"$document"

# A destroy never takes the state bucket, so the demo removes its own empty one.
heading "Remove the bucket"
converge s3_state_bucket --output text <<<"{\"name\": \"converge-demo-state-$account\", \"state\": \"absent\"}"
heading "Done"
