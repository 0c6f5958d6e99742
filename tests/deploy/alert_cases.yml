# For `promtool test rules`. Each case has a series that is fine beside the one that is not.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: daemons
    interval: 1m
    input_series:
      - {series: 'up{job="lockstep-coordinator", instance="head"}', values: 1x4 0x20}
      - {series: 'up{job="lockstep-worker", instance="restarted"}', values: 1x4 0x2 1x20}
      - {series: 'up{job="lockstep-worker", instance="gone"}', values: 1x4 0x20}
      - {series: 'lockstep_worker_attached{instance="in"}', values: 1x20}
      - {series: 'lockstep_worker_attached{instance="out"}', values: 0x20}
      - {series: 'lockstep_workers{state="set_aside"}', values: 2x20}
      - {series: 'lockstep_workers{state="idle"}', values: 3x20}
      - {series: 'lockstep_journal_errors_total{instance="sound"}', values: 4x20}
      - {series: 'lockstep_journal_errors_total{instance="head"}', values: 0x14 1x5}
      - {series: 'lockstep_state_free_bytes{instance="roomy"}', values: 9000000000x20}
      - {series: 'lockstep_state_free_bytes{instance="head"}', values: 1073741824x20}
      - {series: 'lockstep_certificate_expiry_timestamp_seconds{job="new"}', values: 9000000x20}
      - {series: 'lockstep_certificate_expiry_timestamp_seconds{job="old"}', values: 90000x20}
      - {series: 'lockstep_mirror_lag_seconds{instance="sound"}', values: 30x20}
      - {series: 'lockstep_mirror_aside{instance="sound"}', values: 0x20}
      - {series: 'lockstep_mirror_lag_seconds{instance="head"}', values: 0+60x20}
      - {series: 'lockstep_mirror_aside{instance="second"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, instance, job) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {value: 1, labels: '{alertname="LockstepCoordinatorDown", instance="head", job="lockstep-coordinator"}'}
          - {value: 1, labels: '{alertname="LockstepWorkerDown", instance="gone", job="lockstep-worker"}'}
          - {value: 1, labels: '{alertname="LockstepWorkerDetached", instance="out"}'}
          - {value: 1, labels: '{alertname="LockstepWorkersSetAside"}'}
          - {value: 1, labels: '{alertname="LockstepJournalErrors", instance="head"}'}
          - {value: 1, labels: '{alertname="LockstepStateDiskLow", instance="head"}'}
          - {value: 1, labels: '{alertname="LockstepCertificateExpiring", job="old"}'}
          - {value: 1, labels: '{alertname="LockstepMirrorBehind", instance="head"}'}
          - {value: 1, labels: '{alertname="LockstepMirrorBehind", instance="second"}'}
    alert_rule_test:
      - alertname: LockstepStateDiskLow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: head}
            exp_annotations: {summary: 1GiB are left for checkpoints; delete old runs}

  - name: runs
    interval: 1m
    input_series:
      - {series: 'lockstep_run_state{run="well", state="running"}', values: 1x90}
      - {series: 'lockstep_run_steps{run="well"}', values: 0+50x90}
      - {series: 'lockstep_run_last_checkpoint_timestamp_seconds{run="well"}', values: 0+60x90}
      - {series: 'lockstep_run_state{run="paused", state="paused"}', values: 1x90}
      - {series: 'lockstep_run_steps{run="paused"}', values: 7x90}
      - {series: 'lockstep_run_last_checkpoint_timestamp_seconds{run="paused"}', values: 1x90}
      - {series: 'lockstep_run_state{run="stuck", state="running"}', values: 1x90}
      - {series: 'lockstep_run_steps{run="stuck"}', values: 7x90}
      - {series: 'lockstep_run_last_checkpoint_timestamp_seconds{run="stuck"}', values: 1x90}
      - {series: 'lockstep_run_state{run="left", state="waiting"}', values: 1x90}
      - {series: 'lockstep_runs{instance="busy", state="waiting"}', values: 1x90}
      - {series: 'lockstep_workers{instance="busy", state="busy"}', values: 2x90}
      - {series: 'lockstep_workers{instance="busy", state="idle"}', values: 0x90}
      - {series: 'lockstep_runs{instance="empty", state="queued"}', values: 1x90}
      - {series: 'lockstep_workers{instance="empty", state="idle"}', values: 0x90}
      - {series: 'lockstep_runs{instance="unused", state="queued"}', values: 0x90}
      - {series: 'lockstep_workers{instance="unused", state="idle"}', values: 0x90}
      - {series: 'lockstep_failed_runs_total{instance="busy"}', values: 0x84 1x5}
      - {series: 'lockstep_failed_runs_total{instance="empty"}', values: 0x9 1x80}
      - {series: 'lockstep_incidents_total{instance="busy"}', values: 0+1x90}
      - {series: 'lockstep_incidents_total{instance="empty"}', values: 0x80 3x9}
    promql_expr_test:
      - expr: count by (alertname, instance, run) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {value: 1, labels: '{alertname="LockstepRunStalled", run="stuck"}'}
          - {value: 1, labels: '{alertname="LockstepCheckpointOld", run="stuck"}'}
          - {value: 1, labels: '{alertname="LockstepRunWaiting", run="left"}'}
          - {value: 1, labels: '{alertname="LockstepNoWorkers", instance="empty"}'}
          - {value: 1, labels: '{alertname="LockstepRunFailed", instance="busy"}'}
          - {value: 1, labels: '{alertname="LockstepManyIncidents", instance="busy"}'}
