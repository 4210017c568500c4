teardown_file() { [[ $STOP_MODE != teardown_file ]]; }

@test "before" { true; }

@test "middle" {
    if [[ $STOP_MODE == signal ]]; then
        touch "$MARKER_FILE"
        sleep 60
    fi
    [[ $STOP_MODE != mixed ]]
}

@test "after" { [[ $STOP_MODE != mixed ]] || skip "no modem"; }
