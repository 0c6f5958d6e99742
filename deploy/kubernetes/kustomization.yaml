# In a copy of this folder:
#   lockstep init-cluster credentials --host lockstep-coordinator --host lockstep-coordinator.lockstep.svc
#   kubectl apply -f namespace.yaml
#   kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lockstep

resources:
  - coordinator.yaml
  - workers.yaml
  - network-policy.yaml

images:
  - name: lockstep
    newName: lockstep  # Where you pushed the image.
    newTag: 0.1.0

# A Secret's name ends in a hash of its files, so renewing them restarts the pods.
# The authority's key stays out of the cluster.
secretGenerator:
  - name: lockstep-coordinator
    files:
      - credentials/coordinator/ca.pem
      - credentials/coordinator/server.pem
      - credentials/coordinator/server.key
      - credentials/coordinator/client.token
      - credentials/coordinator/worker.token
      - credentials/coordinator/metrics.token
  - name: lockstep-worker
    files:
      - credentials/worker/ca.pem
      - credentials/worker/server.pem
      - credentials/worker/server.key
      - credentials/worker/worker.token
      - credentials/worker/metrics.token
