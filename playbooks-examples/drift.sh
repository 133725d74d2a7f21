#!/usr/bin/env bash
# A drift check for CI or cron. It only reads, and prints nothing unless something is wrong.
#
#   drift.sh clusters/*.yml
#
# Each file is a platform's document, such as `converge export NAME` prints. The job needs converge on
# PATH, and the policy that `converge eks_platform --iam-policy read` prints. The exit status is 0 if
# all is as wanted, 3 if something has drifted, and 1 if a check failed.
set -u

if (($# == 0)); then
    echo "usage: drift.sh DOCUMENT ..." >&2
    exit 2
fi
status=0
for file in "$@"; do
    plan=$(converge plan --detailed-exitcode -- "$file" 2>&1)
    case $? in
        0) ;;
        3) printf 'drifted: %s\n%s\n\n' "$file" "$plan" && status=$((status == 1 ? 1 : 3)) ;;
        *) printf 'failed: %s\n%s\n\n' "$file" "$plan" && status=1 ;;
    esac
done
exit "$status"
