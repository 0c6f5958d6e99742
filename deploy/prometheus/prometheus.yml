# Put ca.pem and metrics.token in a folder `lockstep` beside this file, and name your machines.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: lockstep-coordinator
    scheme: https
    authorization: {credentials_file: lockstep/metrics.token}
    tls_config: {ca_file: lockstep/ca.pem}
    static_configs:
      - targets: ["head:7071"]

  - job_name: lockstep-worker
    scheme: https
    authorization: {credentials_file: lockstep/metrics.token}
    # All workers have one certificate, for this name.
    tls_config: {ca_file: lockstep/ca.pem, server_name: worker.lockstep.invalid}
    static_configs:
      - targets: ["node1:7073", "node2:7073"]
