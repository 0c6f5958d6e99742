# What the tests of the Kubernetes manifests run.
name: lockstep-deploy
channels: [conda-forge]
dependencies:
  - kubernetes-server=1.34.3
  - kubernetes-client=1.34.3
  - etcd=3.4.16
