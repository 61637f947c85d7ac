# What every workload shares: the image, the job files, the secret, and an unprivileged pod.
# Apply one of the folders beside this one, after making the secret from a copy of secrets.env.example:
#   kubectl create secret generic bitcohort --from-env-file=secrets.env
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - name: bitcohort
    newName: registry.example.com/bitcohort
    newTag: 0.1.0
configMapGenerator:
  - name: bitcohort-jobs
    files: [app.toml]
patches:
  - path: pod.yaml
    target: {kind: Deployment|Job}
  - path: cronjob-pod.yaml
    target: {kind: CronJob}
