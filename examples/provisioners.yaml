# Writes an Ansible inventory, and runs a playbook whenever the inventory or the playbook changes.
#
# The operator's image needs Ansible: see docs/guides/helm.md. The SSH key comes from a Secret:
#
#   kubectl create secret generic ssh --from-file=id=PRIVATE_KEY --from-file=known_hosts=KNOWN_HOSTS
#
# local-exec runs commands in the operator's container, so the policy below allows it only in
# namespaces with this label:
#
#   kubectl label namespace default example.com/provisioners=allowed
apiVersion: furrow.dev/v1alpha1
kind: WorkspacePolicy
metadata:
  name: ansible
spec:
  namespaceSelector:
    matchLabels: {example.com/provisioners: allowed}
  provisioners: [local-exec]
---
apiVersion: furrow.dev/v1alpha1
kind: Workspace
metadata:
  name: configure
spec:
  # Running the playbook again replaces a resource, and `Safe` would hold that plan for approval.
  apply: Auto
  filesFrom:
    - secretRef: {name: ssh}
      path: ssh
  env:
    - {name: ANSIBLE_SSH_ARGS, value: -o UserKnownHostsFile=ssh/known_hosts -o IdentitiesOnly=yes}
  vars:
    hosts:
      web: {address: web.example.com, user: ubuntu}
    greeting: Hello from Furrow
  source:
    inline:
      main.tf: |
        variable "hosts" {
          type = map(object({
            address = string
            port    = optional(number, 22)
            user    = string
          }))
        }

        variable "greeting" {
          type = string
        }

        locals {
          inventory = yamlencode({
            all = {
              vars = { greeting = var.greeting }
              hosts = {
                for name, host in var.hosts : name => {
                  ansible_host = host.address
                  ansible_port = host.port
                  ansible_user = host.user
                }
              }
            }
          })
        }

        resource "terraform_data" "playbook" {
          triggers_replace = [local.inventory, filesha256("site.yml")]

          # A command writes the inventory, because a local_file would show as drift whenever a new
          # operator pod starts with an empty cache.
          provisioner "local-exec" {
            command     = "printenv INVENTORY > inventory.yml"
            environment = { INVENTORY = local.inventory }
          }

          provisioner "local-exec" {
            command = "ansible-playbook --inventory inventory.yml --private-key ssh/id site.yml"
          }
        }
      site.yml: |
        - hosts: all
          gather_facts: false
          tasks:
            - name: Write the greeting
              ansible.builtin.copy:
                content: "{{ greeting }}\n"
                dest: ~/greeting.txt
