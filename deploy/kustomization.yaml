# Generated from charts/trialyard by `make generate-deploy`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- config.yaml
- crds.yaml
- deployment.yaml
- metrics-reader.yaml
- namespace.yaml
- priority-class.yaml
- rbac.yaml
- service.yaml
- user-roles.yaml
