# Stands in for torchrun: pod 0 runs the command, and stops and restarts it when a pod joins or leaves.
group=$DIR/groups/$TRIALYARD_TRIAL-$TRIALYARD_ATTEMPT
mkdir -p "$group"
if [ "$RANK" != 0 ]; then
    trap 'rm "$group/$HOSTNAME"; exit 143' TERM
    : >"$group/$HOSTNAME"
    until [ -e "$group.done" ]; do sleep 0.3; done
    exit 0
fi

trap 'kill "$worker"; wait "$worker"; exit 143' TERM
while :; do
    members=$(echo "$group"/*)
    WORLD_SIZE=1 "$@" &
    worker=$!
    while kill -0 "$worker" 2>/dev/null && [ "$members" = "$(echo "$group"/*)" ]; do sleep 0.3; done
    kill "$worker" 2>/dev/null
    wait "$worker" && break
done
: >"$group.done"
