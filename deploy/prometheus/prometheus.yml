global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: shardboard
    static_configs:
      - targets: ["coordinator-1:7401", "coordinator-2:7401"]
