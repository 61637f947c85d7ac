# docs/reference/runbook.md gives each alert's causes and fixes. The thresholds suit a job that runs once a day.
groups:
  - name: bitcohort
    rules:
      - alert: BitcohortStale
        expr: time() - max by (job_name) (bitcohort_last_success_timestamp_seconds > 0) > 30 * 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} has not finished a run for over 30 hours"

      - alert: BitcohortNeverSucceeded
        expr: max by (job_name) (bitcohort_last_success_timestamp_seconds) == 0
        for: 30h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} has yet to finish its first run"

      - alert: BitcohortGap
        expr: max by (job_name) (bitcohort_last_run_exit_code) == 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} has published a day that is missing or partial"

      # Just before a run the newest day began up to 51 hours ago, or 63 in the westernmost zones.
      - alert: BitcohortHistoryBehind
        expr: time() - max by (job_name) (bitcohort_history_day_timestamp_seconds) > 66 * 3600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} has missed a day in its history, whose keys may soon expire"

      - alert: BitcohortMisconfigured
        expr: max by (job_name) (bitcohort_last_run_exit_code) == 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} fails in a way that trying again will not fix"

      - alert: BitcohortRedisDown
        expr: max by (job_name) (bitcohort_redis_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} cannot read the server that holds its figures"

      - alert: BitcohortUnusualFigure
        expr: max by (job_name, metric, cohort, n) (bitcohort_figure_unusual) == 1
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job_name }}: {{ $labels.metric }}{{ with $labels.n }} on day {{ . }}{{ end }} left its usual range"

      # The first half covers a total silence, the second a job that reported in the last two days.
      - alert: BitcohortNoSignal
        expr: |
          absent(bitcohort_last_success_timestamp_seconds)
          or (
            group by (job_name) (last_over_time(bitcohort_last_success_timestamp_seconds[2d]))
            unless on (job_name) bitcohort_last_success_timestamp_seconds
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Prometheus hears nothing of {{ or $labels.job_name \"any bitcohort job\" }}"
