# Copy this folder as the top of your repository. Keep argo-cd/ if you use Argo CD, or flux/ if you use
# Flux. To apply everything without either tool, run: kubectl apply -k .
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - modules
  - envs/dev
  - envs/prod
