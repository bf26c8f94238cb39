# One scrape for each cluster, so that each has a Worker invocation and its subrequests to itself.
rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: headroom
    scheme: https
    scrape_interval: 1m
    scrape_timeout: 20s
    # Keeps the cluster and namespace labels that Headroom gives.
    honor_labels: true
    authorization:
      credentials_file: headroom-api-token
    static_configs:
      # Names of clusters, as in headroom.json.
      - targets: [prod-eu, prod-us]
    relabel_configs:
      - { source_labels: [__address__], target_label: __param_cluster }
      - { source_labels: [__address__], target_label: instance }
      - { target_label: __address__, replacement: headroom.example.workers.dev }
