#!/bin/sh
# The main job on two real Rewyn reports: one release is signed and verified, the next is refused.
set -eu
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp "$(dirname "$0")"/*.* "$work"
cd "$work"

expect() {
  wanted=$1
  shift
  printf '\n$ %s\n' "$*"
  "$@" && code=0 || code=$?
  [ "$code" = "$wanted" ] || { echo "expected exit $wanted, got $code" >&2; exit 1; }
}

expect 0 rewyn-policy keygen gate
expect 0 rewyn-policy check v1.report.json --policy policy.yaml \
  --subject prompt.txt --key gate.key --attestation v1.sigstore.json
expect 0 rewyn-policy verify prompt.txt --attestation v1.sigstore.json \
  --key gate.pub --policy policy.yaml
expect 1 rewyn-policy check v2.report.json --policy policy.yaml \
  --subject prompt.txt --key gate.key --attestation v2.sigstore.json
[ ! -e v2.sigstore.json ]
printf '\nv1 passed, was signed and was verified. v2 was refused, and nothing was signed.\n'
