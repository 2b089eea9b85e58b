# Prints a report for each step, after writing it into the journal. A value names one report of its trial.
attempt=$TRIALYARD_ATTEMPT
for step in $(seq "$STEPS"); do
    while [ -e "$DIR/hold-step-$step" ]; do sleep 0.1; done
    sleep "$STEP_SECONDS"
    value=$step.$X$$
    if [ "${RANK:-0}" = 0 ]; then
        printf '{"trial": "%s", "attempt": %s, "turn": "%s", "step": %s, "value": %s, "x": %s}\n' \
            "$TRIALYARD_TRIAL" "$attempt" $$ "$step" "$value" "$X" >>"$DIR/journal"
    else
        value=-1
    fi
    echo "step=$step score=$value attempt=$attempt seen=${step}00"
done
