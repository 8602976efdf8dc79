#!/bin/sh
# Makes TEMPORAL_NAMESPACE with Orchard's search attributes, unless it has them already.
set -eu

# A server that has just started, or has just been changed, needs a moment.
patiently() {
    tries=1
    until "$@"; do
        [ "$tries" -lt 120 ] || return 1
        tries=$((tries + 1))
        sleep 1
    done
}

namespace() {
    temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
        temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 2160h
}

patiently namespace
patiently temporal operator search-attribute create \
    --name OrchardAgent --type Keyword --name OrchardSession --type Keyword --name OrchardWaiting --type Keyword
patiently temporal workflow count --query "OrchardAgent = 'a' AND OrchardSession = 'a' AND OrchardWaiting = 'a'"
