# Example alerts. An alert about sessions ends when they go on, or with `sitrep ack`.
groups:
  - name: sitrep
    rules:
      - alert: SitrepHubDown
        expr: up{job="sitrep"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The sitrep hub does not answer, or its token has expired

      - alert: SitrepHostLost
        expr: sitrep_host_lost == 1 and sitrep_host_sessions > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} fell silent with live sessions"

      - alert: SitrepHostDegraded
        expr: sitrep_host_degraded_sources > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "A source is failing on {{ $labels.host }}; run sitrep doctor there"

      - alert: SitrepSessionWaitingLong
        expr: sitrep_longest_wait_seconds > 900
        labels:
          severity: warning
        annotations:
          summary: "A session has waited {{ $value | humanizeDuration }} for a person"

      - alert: SitrepSessionFailed
        expr: sitrep_sessions_needing_attention{state="failed"} > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Failed sessions: {{ $value }}"

      - alert: SitrepSessionStalled
        expr: sitrep_sessions_stalled > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Stalled sessions: {{ $value }}"
