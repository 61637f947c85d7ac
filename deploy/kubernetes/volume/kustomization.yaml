# In place of the CronJob: the same nightly run, with its history on a volume. In ../base/app.toml, turn on
# [history] with the folder. Any other workload of the job must mount the same claim, and on another node that
# needs ReadWriteMany. S3 needs no volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cronjob, claim.yaml]
patches:
  - path: mount.yaml
