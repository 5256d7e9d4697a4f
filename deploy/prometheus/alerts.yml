# docs/operating/operations.md says what to do about each.
groups:
  - name: shardboard
    rules:
      - alert: ShardboardDown
        expr: up{job="shardboard"} == 0 or absent(up{job="shardboard"})
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "A coordinator cannot be scraped." }

      - alert: ShardboardNotReady
        expr: shardboard_ready == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "A coordinator cannot reach the ledger or Redis." }

      # On a nearly full disk the gauge can go up and down, as each failed write gives its space back.
      - alert: ShardboardLedgerFull
        expr: max(max_over_time(shardboard_ledger_full[1m])) == 1
        labels: { severity: critical }
        annotations: { summary: "The ledger's disk is full, and writes fail." }

      - alert: ShardboardProjectionLag
        expr: shardboard_projection_lag_seconds > 30
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "A board's shards are behind the ledger, and its reads fail." }

      - alert: ShardboardErrors
        expr: >-
          sum(rate(shardboard_requests_total{code=~"INTERNAL|UNAVAILABLE", operation!~"healthz|readyz|metrics"}[5m]))
          / sum(rate(shardboard_requests_total{operation!~"healthz|readyz|metrics"}[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "Over 1% of calls fail." }

      - alert: ShardboardOverloaded
        expr: >-
          sum(rate(shardboard_requests_total{code="RESOURCE_EXHAUSTED"}[5m]))
          / sum(rate(shardboard_requests_total{operation!~"healthz|readyz|metrics"}[5m])) > 0.01
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "Over 1% of calls are refused for load." }

      - alert: ShardboardSlowCalls
        expr: >-
          histogram_quantile(0.99, sum by (le, operation) (rate(shardboard_request_seconds_bucket{
          operation=~"submit|submit_batch|submit_packed|rank|ranks|rank_packed|top"}[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The p99 of an operation is over half a second." }

      - alert: ShardboardSlowCommits
        expr: histogram_quantile(0.99, sum by (le) (rate(shardboard_commit_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "The p99 of ledger commits is over a second." }

      - alert: ShardboardShardSkew
        expr: max(shardboard_shard_skew_ratio) > 1.5
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "A shard holds over 1.5 times its share." }

      - alert: ShardboardOldHistograms
        expr: >-
          histogram_quantile(0.9, sum by (le) (rate(shardboard_histogram_age_seconds_bucket[5m]))) > 0.75
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "Histograms are refreshed only just in time." }

      - alert: ShardboardJobsFailing
        expr: sum by (kind) (increase(shardboard_jobs_total{outcome="failed"}[10m])) > 5
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A background job keeps failing." }

      - alert: ShardboardMigrationStuck
        expr: shardboard_migration_players > 0 and changes(shardboard_migration_done_players[10m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A rebuild, reshard, rebalance, refill or change of rules makes no progress." }

      - alert: ShardboardWebhooksLate
        expr: max(shardboard_webhook_backlog_seconds) > 1800
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "A webhook has been undelivered for over half an hour." }

      - alert: ShardboardTieTimeRunningOut
        expr: min(shardboard_tie_time_left_seconds) < 30 * 86400
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "A board stops breaking ties by time within 30 days, or has stopped." }

      - alert: ShardboardConsumerLag
        expr: shardboard_consumer_lag_seconds > 60
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "A consumer is over a minute behind its queue." }

      # A consumer that has stopped, or is cut off from its queue, holds no message and so shows no lag.
      - alert: ShardboardConsumerFailing
        expr: >-
          (max(max_over_time(up{job="shardboard-consumer"}[1d])) == 1 unless max(up{job="shardboard-consumer"}) == 1)
          or increase(shardboard_consumer_faults_total[2m]) > 0
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "No consumer is left, or one cannot reach its queue or the coordinator." }

      - alert: ShardboardDeadLetters
        expr: sum(increase(shardboard_consumer_messages_total{outcome=~"dead_letter|lost"}[10m])) > 0
        labels: { severity: warning }
        annotations: { summary: "Messages were refused, or deleted before they could count." }
