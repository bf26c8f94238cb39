# Prometheus alert rules for Headroom. They expect the scrape job of prometheus.yaml.
groups:
  - name: headroom
    rules:
      - alert: HeadroomRolloutStalled
        expr: headroom_rollout_verdict{verdict=~"Stalled|Failed"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} in {{ $labels.cluster }}: {{ $labels.verdict }}"
          description: >-
            It will not move until someone acts. For the way out, run: headroom explain
            {{ $labels.kind }}/{{ $labels.name }}{{ with $labels.namespace }} -n {{ . }}{{ end }}

      - alert: HeadroomSilent
        expr: headroom_heartbeat_overdue == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No sweep of {{ $labels.cluster }} is getting to its end
          description: The cluster can be read, so look at the cron trigger, the queues and the Worker's log.

      # Neither rule above can fire without figures, so their absence needs rules of its own.
      - alert: HeadroomDown
        expr: up{job="headroom"} == 0 or absent(up{job="headroom"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Headroom's metrics cannot be scraped
          description: The Worker is down, lacks a secret, or refuses the scrape's token.

      - alert: HeadroomCannotRead
        expr: headroom_cluster_up == 0 or headroom_cluster_problems > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Headroom cannot read all of {{ $labels.cluster }}
          description: Rollouts there may be stuck unseen. The dashboard and headroom doctor name the cause.
