# Adds Furrow's health checks and actions to Argo CD. List this folder under `components` in the
# kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.furrow.dev_Workspace=health.lua
      - resource.customizations.health.furrow.dev_Repository=health.lua
      - resource.customizations.health.furrow.dev_Module=health.lua
      - resource.customizations.health.furrow.dev_PlanPolicy=health.lua
      - resource.customizations.actions.furrow.dev_Workspace=actions.yaml
