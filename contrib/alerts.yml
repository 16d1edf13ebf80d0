# Prometheus rules for `ringside export --format prometheus --every SECONDS`; see docs/live.md.
# The node exporter goes on serving a file that nobody updates, so each rule checks its age.
groups:
  - name: ringside
    rules:
      # Raise the 120 above any wait that is normal in the job, such as for one rank's checkpoint.
      - alert: RingsideStall
        expr: |
          max by (recording) (
            ringside_stall_seconds > 120
            and time() - ringside_export_timestamp_seconds < 300
          )
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.recording }} has been stalled for {{ $value | humanizeDuration }}"
          description: Run `ringside diagnose` on the folders of all its nodes to name the culprit.

      # The cause is left out, so that a change of it does not start the wait again.
      - alert: RingsideStraggler
        expr: |
          max by (recording, rank, host) (
            ringside_straggler_gain_ratio > 0.1
            and on (instance, recording) ringside_ranks{state="alive"} > 0
            and on (instance, recording) time() - ringside_export_timestamp_seconds < 300
          )
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Rank {{ $labels.rank }} on {{ $labels.host }} slows {{ $labels.recording }}
          description: Curing it would save {{ $value | humanizePercentage }}; `ringside report` says how.

      - alert: RingsideStale
        expr: |
          time() - ringside_export_timestamp_seconds >= 300
          and on (instance, recording) ringside_ranks{state="alive"} > 0
        labels:
          severity: warning
        annotations:
          summary: The metrics of {{ $labels.recording }} on {{ $labels.instance }} are out of date
          description: Its `ringside export` was killed, or cannot reach a folder. Restart it or remove its file.
