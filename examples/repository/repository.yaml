# A Workspace for each root module under live/, and a plan for each pull request.
# The folder infra beside this file is such a repository.
apiVersion: furrow.dev/v1alpha1
kind: Repository
metadata: {name: infra}
spec:
  git: {url: "https://gitea.example.com/acme/infra.git", ref: main}
  workspaces:
    # The first rule that matches a folder wins. Only a merge or an approval changes production.
    - paths: ["live/prod/*"]
      labels: {env: prod}
      template:
        apply: Manual
        credentials: {secretRef: {name: aws}}
    - paths: ["live/*/*"]
      labels: {env: "{{path[1]}}"}
      template:
        credentials: {secretRef: {name: aws}}
  webhook:
    secretRef: {name: webhook}
  pullRequests:
    forge: Gitea
    secretRef: {name: forge}
    credentials: {secretRef: {name: aws-read-only}}
