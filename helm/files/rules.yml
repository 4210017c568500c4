groups:
  - name: greenflag
    rules:
      - alert: GreenflagDown
        expr: up{job="greenflag"} == 0 or absent(up{job="greenflag"})
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "greenflag does not answer at {{ $labels.instance }}" }
      - alert: GreenflagPartitionUnowned
        expr: max by (service, partition) (max_over_time(greenflag_lag_records[1d])) unless on (service, partition) greenflag_lag_records
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "no replica runs partition {{ $labels.partition }} of the {{ $labels.service }}" }
      - alert: GreenflagFallingBehind
        expr: min_over_time(greenflag_lag_records[10m]) > 100
        labels: { severity: warning }
        annotations: { summary: "the {{ $labels.service }} has not caught up in ten minutes" }
      - alert: GreenflagRestoringOften
        expr: sum by (service) (increase(greenflag_restores_total[15m])) > 10
        labels: { severity: warning }
        annotations: { summary: "the {{ $labels.service }} keeps losing its partitions, and its log says why" }
      - alert: GreenflagDeadLetters
        expr: sum by (service) (increase(greenflag_records_written_total{topic="dead-letters"}[15m])) > 0
        labels: { severity: warning }
        annotations: { summary: "records were refused: run `greenflag dead-letters list`" }
      - alert: GreenflagAlertsUndelivered
        expr: min_over_time(greenflag_waiting_alerts[30m]) > 0
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.receiver }} has had alerts waiting for half an hour" }
      - alert: GreenflagNoBenchAtWork
        expr: sum(greenflag_waiting_jobs) > 0 and sum(greenflag_benches{state="busy"}) == 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "jobs are waiting, and no bench is running any" }
