# Runs the image's programs in the sandbox, and reports what happened in one line of the log.
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata: {name: provisioner}
spec:
  source:
    inline:
      main.tf: |
        resource "terraform_data" "command" {
          provisioner "local-exec" {
            command = "sh commands.sh | paste --serial --delimiters ,"
          }
        }
      commands.sh: |
        echo "user: $(id --user --name)"
        git init --quiet "$TMPDIR/repository" && echo "git: works"
        ssh -G localhost >/dev/null 2>&1 && echo "ssh: works"
        echo "token: $(cat /var/run/secrets/kubernetes.io/serviceaccount/token 2>&1 >/dev/null)"
        # This process outlives its parent, so tini has to reap it.
        sleep 1 >/dev/null 2>&1 &
