# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a stall is one alert however many nodes see it, and ends with it
    interval: 1m
    input_series:
      - { series: 'ringside_stall_seconds{recording="a", instance="n0"}', values: 0 60 120 180 0 }
      - { series: 'ringside_stall_seconds{recording="a", instance="n1"}', values: 0 50 110 170 0 }
      - { series: 'ringside_export_timestamp_seconds{recording="a", instance="n0"}', values: 0+60x4 }
      - { series: 'ringside_export_timestamp_seconds{recording="a", instance="n1"}', values: 0+60x4 }
    alert_rule_test:
      - { alertname: RingsideStall, eval_time: 2m }
      - alertname: RingsideStall
        eval_time: 3m
        exp_alerts:
          - exp_labels: { recording: a, severity: critical }
            exp_annotations:
              summary: a has been stalled for 3m 0s
              description: Run `ringside diagnose` on the folders of all its nodes to name the culprit.
      - { alertname: RingsideStall, eval_time: 4m }

  - name: a straggler must last, cost over a tenth, and belong to a job that still runs
    interval: 1m
    input_series:
      - series: 'ringside_straggler_gain_ratio{recording="a", instance="n0", rank="2", host="h", cause="host"}'
        values: 0.4x2 stale
      - series: 'ringside_straggler_gain_ratio{recording="a", instance="n0", rank="2", host="h", cause="gpu"}'
        values: _x3 0.4x6
      - series: 'ringside_straggler_gain_ratio{recording="a", instance="n0", rank="3", host="h", cause="gpu"}'
        values: 0.07x9
      - { series: 'ringside_ranks{recording="a", instance="n0", state="alive"}', values: 4x7 0 0 }
      - { series: 'ringside_export_timestamp_seconds{recording="a", instance="n0"}', values: 0+60x9 }
    alert_rule_test:
      - { alertname: RingsideStraggler, eval_time: 4m }
      - alertname: RingsideStraggler
        eval_time: 5m
        exp_alerts:
          - exp_labels: { recording: a, rank: "2", host: h, severity: warning }
            exp_annotations:
              summary: Rank 2 on h slows a
              description: Curing it would save 40%; `ringside report` says how.
      - { alertname: RingsideStraggler, eval_time: 8m }
      - { alertname: RingsideStale, eval_time: 8m }

  - name: an old file raises only its own alert, and none if its job had ended
    interval: 1m
    input_series:
      - { series: 'ringside_stall_seconds{recording="a", instance="n0"}', values: 200x9 }
      - series: 'ringside_straggler_gain_ratio{recording="a", instance="n0", rank="2", host="h", cause="gpu"}'
        values: 0.4x9
      - { series: 'ringside_ranks{recording="a", instance="n0", state="alive"}', values: 4x9 }
      - { series: 'ringside_export_timestamp_seconds{recording="a", instance="n0"}', values: 0x9 }
      - { series: 'ringside_ranks{recording="b", instance="n0", state="alive"}', values: 0x9 }
      - { series: 'ringside_export_timestamp_seconds{recording="b", instance="n0"}', values: 0x9 }
    alert_rule_test:
      - { alertname: RingsideStall, eval_time: 6m }
      - { alertname: RingsideStraggler, eval_time: 6m }
      - alertname: RingsideStale
        eval_time: 6m
        exp_alerts:
          - exp_labels: { recording: a, instance: n0, severity: warning }
            exp_annotations:
              summary: The metrics of a on n0 are out of date
              description: Its `ringside export` was killed, or cannot reach a folder. Restart it or remove its file.
