global: {scrape_interval: 10s, evaluation_interval: 10s}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: driftwarden
    static_configs:
      - targets: ["driftwarden:9464"]
