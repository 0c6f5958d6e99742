# A starting point. The job names are those of prometheus.yml.
groups:
  - name: lockstep-daemons
    rules:
      - alert: LockstepCoordinatorDown
        expr: up{job="lockstep-coordinator"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The coordinator {{ $labels.instance }} does not answer"

      - alert: LockstepJournalErrors
        expr: increase(lockstep_journal_errors_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The coordinator {{ $labels.instance }} cannot write its state"

      - alert: LockstepStateDiskLow
        expr: lockstep_state_free_bytes < 2 * 1024^3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize1024 }}B are left for checkpoints; delete old runs"

      - alert: LockstepCertificateExpiring
        expr: min by (job) (lockstep_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.job }} ends within 30 days; renew it"

      - alert: LockstepWorkerDown
        expr: up{job="lockstep-worker"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} does not answer"

      - alert: LockstepWorkerDetached
        expr: lockstep_worker_attached == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The worker {{ $labels.instance }} has no coordinator; its log says why"

      - alert: LockstepWorkersSetAside
        expr: lockstep_workers{state="set_aside"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Workers set aside: {{ $value }}; see `lockstep workers`"

  - name: lockstep-runs
    rules:
      - alert: LockstepNoWorkers
        expr: >-
          sum without (state) (lockstep_runs{state=~"queued|waiting"}) > 0
          and sum without (state) (lockstep_workers{state=~"busy|idle"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker is there for the runs that wait"

      - alert: LockstepRunWaiting
        expr: lockstep_run_state{state=~"queued|waiting"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has waited for an hour; `lockstep inspect` says for what"

      - alert: LockstepRunStalled
        expr: >-
          changes(lockstep_run_steps[5m]) == 0
          and ignoring (state) lockstep_run_state{state="running"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} is running, but makes no steps"

      - alert: LockstepCheckpointOld
        expr: >-
          time() - lockstep_run_last_checkpoint_timestamp_seconds > 3600
          and ignoring (state) lockstep_run_state{state="running"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.run }} has saved no checkpoint for over an hour"

      - alert: LockstepMirrorBehind
        expr: lockstep_mirror_lag_seconds > 900 or lockstep_mirror_aside == 1
        labels: {severity: warning}
        annotations:
          summary: "The runs of {{ $labels.instance }} do not reach its mirror; see its log"

      - alert: LockstepRunFailed
        expr: increase(lockstep_failed_runs_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A run has failed; see `lockstep runs`"

      - alert: LockstepManyIncidents
        expr: increase(lockstep_incidents_total[30m]) > 10
        labels: {severity: warning}
        annotations:
          summary: "Runs keep having to recover; see the dashboard's timeline"
