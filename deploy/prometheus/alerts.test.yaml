rule_files: [alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a job that stops succeeding goes stale, and a new one gets a night to start
    interval: 5m
    input_series:
      - {series: 'bitcohort_last_success_timestamp_seconds{job_name="stuck"}', values: 1+0x400}
      - {series: 'bitcohort_last_success_timestamp_seconds{job_name="fine"}', values: 1+0x287 86400+0x112}
      - {series: 'bitcohort_last_success_timestamp_seconds{job_name="new"}', values: 0+0x400}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 29h, exp_samples: [{value: 1, labels: 'ALERTS{alertname="BitcohortNeverSucceeded", alertstate="pending", job_name="new", severity="warning"}'}]}
      - expr: &firing count by (alertname, job_name) (ALERTS{alertstate="firing"})
        eval_time: 31h
        exp_samples:
          - {value: 1, labels: '{alertname="BitcohortStale", job_name="stuck"}'}
          - {value: 1, labels: '{alertname="BitcohortNeverSucceeded", job_name="new"}'}

  - name: a gap alerts until a run no longer meets it, and passing failures never do
    interval: 5m
    input_series:
      - {series: 'bitcohort_last_success_timestamp_seconds{job_name="app"}', values: 1+0x9}
      - {series: 'bitcohort_last_run_exit_code{job_name="app"}', values: 3 0 2 1 4 5}
      - {series: 'bitcohort_gap_dates{job_name="app"}', values: 4+0x9}
    promql_expr_test:
      - {expr: *firing, eval_time: 0m, exp_samples: [{value: 1, labels: '{alertname="BitcohortGap", job_name="app"}'}]}
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 10m, exp_samples: [{value: 1, labels: '{alertname="BitcohortMisconfigured", job_name="app"}'}]}
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 25m, exp_samples: []}

  - name: a server that stays away alerts, and a restart does not
    interval: 5m
    input_series:
      - {series: 'bitcohort_redis_up{job_name="away"}', values: 1 0+0x5}
      - {series: 'bitcohort_redis_up{job_name="restarted"}', values: 1 1 1 1 0 1}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{value: 1, labels: '{alertname="BitcohortRedisDown", job_name="away"}'}]}

  - name: a history that misses a night alerts while the day's keys still live
    interval: 5m
    input_series:
      - {series: 'bitcohort_history_day_timestamp_seconds{job_name="behind"}', values: 0+0x820}
      - {series: 'bitcohort_history_day_timestamp_seconds{job_name="fine"}', values: 0+0x605 86400+0x214}
      - {series: 'bitcohort_last_success_timestamp_seconds{job_name="fine"}', values: 1+300x820}
    promql_expr_test:
      - {expr: *firing, eval_time: 63h, exp_samples: []}
      - {expr: *firing, eval_time: 67h, exp_samples: [{value: 1, labels: '{alertname="BitcohortHistoryBehind", job_name="behind"}'}]}

  - name: an unusual figure alerts until the next day is published
    interval: 5m
    input_series:
      - {series: 'bitcohort_figure_unusual{job_name="app", metric="active", period="day"}', values: 0 0}
      - {series: 'bitcohort_figure_unusual{job_name="app", metric="retention", period="day", cohort="new", n="7"}', values: 1 0}
    alert_rule_test:
      - alertname: BitcohortUnusualFigure
        eval_time: 0m
        exp_alerts:
          - exp_labels: {severity: info, job_name: app, metric: retention, cohort: new, n: "7"}
            exp_annotations: {summary: "app: retention on day 7 left its usual range"}
      - {alertname: BitcohortUnusualFigure, eval_time: 5m, exp_alerts: []}

  - name: one job falls silent
    interval: 5m
    input_series:
      - {series: 'bitcohort_last_success_timestamp_seconds{job_name="gone"}', values: 1 stale}
      - {series: 'bitcohort_last_success_timestamp_seconds{job_name="fine"}', values: 1+0x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}
      - {expr: *firing, eval_time: 2h, exp_samples: [{value: 1, labels: '{alertname="BitcohortNoSignal", job_name="gone"}'}]}

  - name: nothing was ever scraped
    interval: 5m
    alert_rule_test:
      - alertname: BitcohortNoSignal
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Prometheus hears nothing of any bitcohort job}
