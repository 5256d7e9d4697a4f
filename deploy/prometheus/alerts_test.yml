# For `promtool test rules`.
rule_files: [alerts.yml]
tests:
  - name: every alert fires when everything is wrong
    interval: 1m
    input_series:
      - { series: 'up{job="shardboard"}', values: 0x60 }
      - { series: 'shardboard_ready', values: 0x60 }
      - { series: 'shardboard_ledger_full', values: 1x60 }
      - { series: 'shardboard_projection_lag_seconds', values: 0+60x60 }
      - { series: 'shardboard_requests_total{operation="rank", code="UNAVAILABLE"}', values: 0+60x60 }
      - { series: 'shardboard_requests_total{operation="rank", code="RESOURCE_EXHAUSTED"}', values: 0+60x60 }
      - { series: 'shardboard_request_seconds_bucket{operation="rank", le="0.5"}', values: 0x60 }
      - { series: 'shardboard_request_seconds_bucket{operation="rank", le="1.0"}', values: 0+60x60 }
      - { series: 'shardboard_request_seconds_bucket{operation="rank", le="+Inf"}', values: 0+60x60 }
      - { series: 'shardboard_commit_seconds_bucket{le="1.0"}', values: 0x60 }
      - { series: 'shardboard_commit_seconds_bucket{le="2.5"}', values: 0+60x60 }
      - { series: 'shardboard_commit_seconds_bucket{le="+Inf"}', values: 0+60x60 }
      - { series: 'shardboard_histogram_age_seconds_bucket{le="0.5"}', values: 0x60 }
      - { series: 'shardboard_histogram_age_seconds_bucket{le="1.0"}', values: 0+60x60 }
      - { series: 'shardboard_histogram_age_seconds_bucket{le="+Inf"}', values: 0+60x60 }
      - { series: 'shardboard_shard_skew_ratio', values: 2x60 }
      - { series: 'shardboard_jobs_total{kind="rebuild", outcome="failed"}', values: 0+1x60 }
      - { series: 'shardboard_migration_players{kind="rebuild"}', values: 100x60 }
      - { series: 'shardboard_migration_done_players{kind="rebuild"}', values: 40x60 }
      - { series: 'shardboard_webhook_backlog_seconds', values: 0+60x60 }
      - { series: 'shardboard_consumer_lag_seconds', values: 0+60x60 }
      - { series: 'shardboard_consumer_faults_total{peer="queue"}', values: 0+1x60 }
      - { series: 'shardboard_consumer_messages_total{outcome="dead_letter"}', values: 0+1x60 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples:
          - { labels: '{alertname="ShardboardDown"}', value: 1 }
          - { labels: '{alertname="ShardboardNotReady"}', value: 1 }
          - { labels: '{alertname="ShardboardLedgerFull"}', value: 1 }
          - { labels: '{alertname="ShardboardProjectionLag"}', value: 1 }
          - { labels: '{alertname="ShardboardErrors"}', value: 1 }
          - { labels: '{alertname="ShardboardOverloaded"}', value: 1 }
          - { labels: '{alertname="ShardboardSlowCalls"}', value: 1 }
          - { labels: '{alertname="ShardboardSlowCommits"}', value: 1 }
          - { labels: '{alertname="ShardboardShardSkew"}', value: 1 }
          - { labels: '{alertname="ShardboardOldHistograms"}', value: 1 }
          - { labels: '{alertname="ShardboardJobsFailing"}', value: 1 }
          - { labels: '{alertname="ShardboardMigrationStuck"}', value: 1 }
          - { labels: '{alertname="ShardboardWebhooksLate"}', value: 1 }
          - { labels: '{alertname="ShardboardConsumerLag"}', value: 1 }
          - { labels: '{alertname="ShardboardConsumerFailing"}', value: 1 }
          - { labels: '{alertname="ShardboardDeadLetters"}', value: 1 }

  - name: none fires on a healthy deployment with a rebuild under way
    interval: 1m
    input_series:
      - { series: 'up{job="shardboard"}', values: 1x60 }
      - { series: 'shardboard_ready', values: 1x60 }
      - { series: 'shardboard_ledger_full', values: 0x60 }
      - { series: 'shardboard_projection_lag_seconds', values: 2x60 }
      - { series: 'shardboard_requests_total{operation="rank", code="OK"}', values: 0+6000x60 }
      - { series: 'shardboard_requests_total{operation="rank", code="UNAVAILABLE"}', values: 0+1x60 }
      - { series: 'shardboard_request_seconds_bucket{operation="rank", le="0.05"}', values: 0+60x60 }
      - { series: 'shardboard_request_seconds_bucket{operation="rank", le="+Inf"}', values: 0+60x60 }
      - { series: 'shardboard_commit_seconds_bucket{le="0.05"}', values: 0+60x60 }
      - { series: 'shardboard_commit_seconds_bucket{le="+Inf"}', values: 0+60x60 }
      - { series: 'shardboard_histogram_age_seconds_bucket{le="0.5"}', values: 0+60x60 }
      - { series: 'shardboard_histogram_age_seconds_bucket{le="+Inf"}', values: 0+60x60 }
      - { series: 'shardboard_shard_skew_ratio', values: 1.2x60 }
      - { series: 'shardboard_migration_players{kind="rebuild"}', values: 100x60 }
      - { series: 'shardboard_migration_done_players{kind="rebuild"}', values: 0+1x60 }
      - { series: 'up{job="shardboard-consumer"}', values: 1x60 }
      - { series: 'shardboard_consumer_lag_seconds', values: 1x60 }
      - { series: 'shardboard_consumer_faults_total{peer="queue"}', values: 3x60 }
      - { series: 'shardboard_consumer_messages_total{outcome="counted"}', values: 0+60x60 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 45m, exp_samples: [] }

  - name: a consumer may be replaced, but the last one may not go
    interval: 1m
    input_series:
      - { series: 'up{job="shardboard-consumer", instance="a"}', values: 1x5 stale }
      - { series: 'up{job="shardboard-consumer", instance="b"}', values: _x5 1x20 stale }
    promql_expr_test:
      - { expr: 'ALERTS{alertname="ShardboardConsumerFailing"}', eval_time: 20m, exp_samples: [] }
      - expr: count(ALERTS{alertname="ShardboardConsumerFailing", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{ labels: "{}", value: 1 }]

  - name: a full ledger is one alert, which outlasts a dip and ends when there is room
    interval: 15s
    input_series:
      - { series: 'shardboard_ledger_full{instance="a"}', values: 0 1 1 0 0x20 }
      - { series: 'shardboard_ledger_full{instance="b"}', values: 0 1 0x23 }
    alert_rule_test:
      - eval_time: 1m
        alertname: ShardboardLedgerFull
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "The ledger's disk is full, and writes fail." }
      - { eval_time: 3m, alertname: ShardboardLedgerFull, exp_alerts: [] }

  - name: a board's max_time is announced 30 days ahead
    interval: 1m
    input_series:
      - { series: 'shardboard_tie_time_left_seconds{instance="a"}', values: 2593200-60x60 }
    promql_expr_test:
      - { expr: 'ALERTS{alertname="ShardboardTieTimeRunningOut"}', eval_time: 19m, exp_samples: [] }
      - expr: count(ALERTS{alertname="ShardboardTieTimeRunningOut", alertstate="firing"})
        eval_time: 40m
        exp_samples: [{ labels: "{}", value: 1 }]
