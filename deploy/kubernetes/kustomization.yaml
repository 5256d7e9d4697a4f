# Coordinators only: bring your own Redis Cluster and PostgreSQL. See docs/operating/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml]
images:
  - name: shardboard
    newName: shardboard # where you pushed the image of deploy/Dockerfile
    newTag: 0.1.0
