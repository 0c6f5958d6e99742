# For the Kubernetes manifests. Mount ca.pem and metrics.token in a folder `lockstep` beside this
# file, and give Prometheus's namespace the label lockstep-access=true.
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: lockstep-coordinator
    scheme: https
    authorization: {credentials_file: lockstep/metrics.token}
    tls_config: {ca_file: lockstep/ca.pem}
    static_configs:
      - targets: ["lockstep-coordinator.lockstep.svc:7071"]

  - job_name: lockstep-worker
    scheme: https
    authorization: {credentials_file: lockstep/metrics.token}
    # All workers have one certificate, for this name.
    tls_config: {ca_file: lockstep/ca.pem, server_name: worker.lockstep.invalid}
    dns_sd_configs:
      # Prometheus uses the search domains of the pod.
      - {names: [lockstep-worker.lockstep.svc], type: A, port: 7073}
