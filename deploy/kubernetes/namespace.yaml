# Not part of the kustomization, so that `kubectl delete -k` leaves the coordinator's volume.
apiVersion: v1
kind: Namespace
metadata:
  name: lockstep
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
