global:
  scrape_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: greenflag
    static_configs:
      - targets: ["intake:8470", "clusterer:8470", "gate:8470", "bisector:8470", "scheduler:8470", "racer:8470", "notifier:8470"]
