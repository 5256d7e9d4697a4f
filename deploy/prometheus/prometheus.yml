global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: shardboard
    static_configs:
      - targets: ["coordinator-1:7401", "coordinator-2:7401"]
  # The name resolves to every running consumer, and to nothing without the profile `consume`.
  - job_name: shardboard-consumer
    dns_sd_configs:
      - { names: [consumer], type: A, port: 7402 }
