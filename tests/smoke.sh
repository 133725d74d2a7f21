#!/usr/bin/env bash
# A smoke test in your own AWS account: `cargo xtask smoke`. It says what it will create, asks,
# checks that each module plans, converges and then changes nothing, and deletes what it made.
set -euo pipefail

refuse() {
    echo "$1" >&2
    exit 2
}

usage="usage: cargo xtask smoke --account ID [--subnets A,B [--role-arn ARN] [--pod-role-arn ARN]] [--yes]"
account='' role='' subnets='' pod_role='' answer=''
while (($#)); do
    if [[ $1 == --yes ]]; then
        answer=yes
        shift
        continue
    fi
    # These values go into JSON as they are.
    [[ ${2:-} =~ ^[A-Za-z0-9+=,.@_:/-]+$ ]] || refuse "$usage"
    case $1 in
        --account) account=$2 ;;
        --role-arn) role=$2 ;;
        --subnets) subnets=$2 ;;
        --pod-role-arn) pod_role=$2 ;;
        *) refuse "$usage" ;;
    esac
    shift 2
done
[[ $account =~ ^[0-9]{12}$ ]] || refuse "$usage"
[[ -z $role$pod_role || -n $subnets ]] || refuse "$usage"
[[ $answer == yes || -t 0 ]] || refuse "There is no terminal to ask on. Pass --yes to go ahead without asking."
# A caller who brings the cluster's role may have no right to change IAM, so then nothing there is made.
own_roles=''
[[ -z $subnets || -n $role ]] || own_roles=yes
hash s3_state_bucket eks_cluster fargate_profile eks_kubeconfig ${own_roles:+eks_iam_role eks_oidc_provider}

name=converge-smoke-$(od -An -N8 -tx1 /dev/urandom | tr -d ' \n')
bucket="\"name\": \"$name\", \"expected_bucket_owner\": \"$account\""
cluster="\"name\": \"$name\""
scratch=$(mktemp -d)
child='' result=''
# What to delete, the newest first.
undo_modules=() undo_members=()

# call MODULE MEMBERS [FLAG]: leaves the module's JSON in $result. The module runs in the
# background, because bash would hold a signal back until a foreground command has ended.
call() {
    local status=0
    echo "{$2}" >"$scratch/arguments"
    "$1" ${3:+"$3"} "$scratch/arguments" >"$scratch/result" &
    child=$!
    wait "$child" || status=$?
    child=''
    result=$(<"$scratch/result")
    ((status == 0)) || echo "$1 failed: $result" >&2
    return "$status"
}

# expect CHANGED MODULE MEMBERS [FLAG]
expect() {
    call "${@:2}"
    [[ $result == *"\"changed\":$1"* ]] && return
    echo "$2 should have said \"changed\": $1, and said: $result" >&2
    return 1
}

converges() {
    echo "== $1 ($SECONDS s in)"
    expect true "$1" "$2" --check
    expect true "$1" "$2"
    expect false "$1" "$2"
}

# Called before a creation starts, since one that fails or is interrupted may still have made something.
delete_later() {
    undo_modules=("$1" ${undo_modules[@]+"${undo_modules[@]}"})
    undo_members=("$2, \"state\": \"absent\"" ${undo_members[@]+"${undo_members[@]}"})
}

# make_role PURPOSE [MEMBERS]: leaves the role's ARN in $role_arn.
make_role() {
    converges eks_iam_role "$(role_members "$1")${2:+, $2}"
    [[ $result =~ \"arn\":\"([^\"]+)\" ]]
    role_arn=${BASH_REMATCH[1]}
}

role_members() {
    echo "\"name\": \"$name-$1\", \"purpose\": \"$1\", $in_cluster"
}

clean_up() {
    local status=$? index
    trap '' INT TERM HUP PIPE
    set +e
    if [[ -n $child ]]; then
        kill "$child" 2>/dev/null
        wait "$child"
    fi
    for ((index = 0; index < ${#undo_modules[@]}; index++)); do
        echo "== deleting with ${undo_modules[index]} ($SECONDS s in)"
        if ! call "${undo_modules[index]}" "${undo_members[index]}"; then
            echo "NOT DELETED. Finish with: echo '{${undo_members[index]}}' | $(command -v "${undo_modules[index]}")" >&2
            status=1
        fi
    done
    rm -rf "$scratch"
    ((status != 0)) || echo "Passed. All that it made is deleted."
    exit "$status"
}
trap clean_up EXIT
trap 'exit 130' INT TERM HUP PIPE

# These only read. They prove that the names are free, and that the credentials are this account's.
expect false s3_state_bucket "$bucket, \"state\": \"absent\"" --check
expect true s3_state_bucket "$bucket" --check
[[ $result =~ \"region\":\"([a-z0-9-]+)\" ]]
region=${BASH_REMATCH[1]}
bucket+=", \"region\": \"$region\""
cluster+=", \"region\": \"$region\""
in_cluster="\"cluster_name\": \"$name\", \"region\": \"$region\""
[[ -z $subnets ]] || expect false eks_cluster "$cluster, \"state\": \"absent\"" --check
for purpose in ${own_roles:+cluster fargate irsa}; do
    expect false eks_iam_role "$(role_members "$purpose"), \"state\": \"absent\"" --check
done

echo "In $region of account $account${AWS_ENDPOINT_URL:+, at $AWS_ENDPOINT_URL}, this creates and then deletes:"
echo "  the empty S3 bucket $name, for less than a cent"
[[ -z $subnets ]] || echo "  the EKS cluster $name, with a public endpoint, for about 30 minutes at USD 0.10 an hour"
[[ -z $pod_role$own_roles ]] || echo "  a Fargate profile in that cluster, which runs no pod and costs nothing"
[[ -z $own_roles ]] || echo "  IAM roles named $name-*, and the cluster's OIDC provider, which cost nothing"
[[ $answer == yes ]] || read -r -p "Type yes to go ahead: " answer || true
[[ $answer == yes ]] || refuse "Nothing was created."

delete_later s3_state_bucket "$bucket"
converges s3_state_bucket "$bucket"
converges s3_state_bucket "$bucket, \"noncurrent_version_days\": 30, \"tags\": {\"Purpose\": \"smoke test\"}"
[[ -n $subnets ]] || exit 0

# EKS needs these roles until the cluster is gone, so they are listed before it and deleted after it.
if [[ -n $own_roles ]]; then
    delete_later eks_iam_role "$(role_members cluster)"
    make_role cluster
    role=$role_arn
    if [[ -z $pod_role ]]; then
        delete_later eks_iam_role "$(role_members fargate)"
        make_role fargate
        pod_role=$role_arn
    fi
fi

delete_later eks_cluster "$cluster, \"cascade\": true, \"wait\": true"
converges eks_cluster "$cluster, \"role_arn\": \"$role\", \"subnets\": \"$subnets\", \"wait_for_endpoint\": true"
converges eks_cluster "$cluster, \"tags\": {\"Purpose\": \"smoke test\"}"
export KUBECONFIG=$scratch/kubeconfig
converges eks_kubeconfig "$cluster, \"command\": \"eks_kubeconfig\""

if [[ -n $own_roles ]]; then
    delete_later eks_oidc_provider "$in_cluster"
    converges eks_oidc_provider "$in_cluster"
    delete_later eks_iam_role "$(role_members irsa)"
    make_role irsa '"service_accounts": [{"namespace": "smoke", "name": "smoke"}]'
fi
[[ -n $pod_role ]] || exit 0

converges fargate_profile "\"name\": \"smoke\", $in_cluster,
    \"role_arn\": \"$pod_role\", \"selectors\": [{\"namespace\": \"smoke\"}], \"wait\": true"
