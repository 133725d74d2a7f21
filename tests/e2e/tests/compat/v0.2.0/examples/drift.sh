#!/usr/bin/env bash
# A drift check for cron or CI. It only reads, and prints nothing unless something is wrong.
#
#   drift.sh wanted/eks_cluster.json wanted/eks_nodegroup.system.json ...
#
# Each file holds the arguments of the module that its name starts with, which must be on PATH.
# The exit status is 0 if all is as wanted, 3 if something has drifted, and 1 if a check failed.
set -u

if (($# == 0)); then
    echo "usage: drift.sh MODULE[.LABEL].json ..." >&2
    exit 2
fi
status=0
for file in "$@"; do
    name=${file##*/}
    result=$("${name%%.*}" --check --diff --detailed-exitcode <"$file")
    case $? in
        0) ;;
        3) echo "drifted: $file: $result" && status=$((status == 1 ? 1 : 3)) ;;
        *) echo "failed: $file: $result" && status=1 ;;
    esac
done
exit "$status"
