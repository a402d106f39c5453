# Alert rules for Prometheus. List this file under rule_files.
groups:
  - name: dueq
    rules:
      - alert: DueqJobsLate
        expr: |
          max by (queue) (dueq_queue_oldest_overdue_seconds) > 60
          unless on (queue) max by (queue) (dueq_queue_paused) == 1
          unless on (queue) max by (queue) (avg_over_time(dueq_queue_limited[2m])) > 0.5
        for: 2m
        annotations:
          summary: "{{ $labels.queue }} is {{ $value | humanizeDuration }} late. See why: dueq doctor"
      - alert: DueqLimitTooLow
        expr: |
          max by (queue) (dueq_queue_oldest_overdue_seconds) > 600
          and on (queue) max by (queue) (avg_over_time(dueq_queue_limited[2m])) > 0.5
        for: 2m
        annotations:
          summary: "A limit makes {{ $labels.queue }} late, and more workers will not help. See it: dueq queue list"
      - alert: DueqRelayBehind
        expr: max by (source) (dueq_relay_up) == 0 or max by (source) (dueq_relay_lag_seconds) > 60
        for: 2m
        annotations:
          summary: "The relay of {{ $labels.source }} fails or is behind. Run: dueq doctor"
      - alert: DueqNoMover
        expr: max(dueq_mover_leading) == 0
        for: 1m
        annotations:
          summary: "No mover leads, so scheduled jobs do not become ready. Start one: dueq mover"
      - alert: DueqBlind
        expr: dueq_redis_up == 0 or dueq_queue_up == 0 or dueq_queues_unread > 0 or absent(dueq_redis_up)
        for: 1m
        annotations:
          summary: "Redis or a queue cannot be read, or no dueq process is scraped. Run: dueq doctor"
      - alert: DueqUnprotected
        expr: max by (server) (dueq_redis_unprotected) == 1
        for: 5m
        annotations:
          summary: "No replica confirms changes on {{ $labels.server }}. Run: dueq doctor"
      - alert: DueqJobsDying
        expr: max by (queue) (dueq_queue_finding{check="dying"}) == 1
        annotations:
          summary: "Jobs of {{ $labels.queue }} have died. See why: dueq job errors --queue {{ $labels.queue }}"
      - alert: DueqProblem
        expr: max by (queue, check) (dueq_queue_finding{severity="problem", check!~"late|dying|dead"}) == 1
        for: 1m
        annotations:
          summary: "The check {{ $labels.check }} fails for {{ $labels.queue }}. Run: dueq doctor"
      - alert: DueqLineHeld
        expr: max by (queue) (dueq_queue_dead_in_line) > 0
        annotations:
          summary: "Ordered jobs of {{ $labels.queue }} wait until a dead one is retried or cancelled. Run: dueq doctor"
      - alert: DueqHandlersAbandoned
        expr: dueq_abandoned_handlers > 0
        for: 10m
        annotations:
          summary: "Handlers in {{ $labels.instance }} ignore their context. Its log names the jobs"
