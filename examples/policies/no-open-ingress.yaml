# Denies a security group rule that lets the whole internet in, except to port 443 alone.
# The AWS provider has three ways to write such a rule.
apiVersion: furrow.dev/v1alpha1
kind: PlanPolicy
metadata:
  name: no-open-ingress
spec:
  rules:
    - name: ingress-rule
      types: [aws_vpc_security_group_ingress_rule]
      when: >-
        (change.after.cidr_ipv4 == "0.0.0.0/0" || change.after.cidr_ipv6 == "::/0")
        && !(change.after.ip_protocol == "tcp" && change.after.from_port == 443 && change.after.to_port == 443)
      message: Only port 443 may be open to the world
    - name: security-group-rule
      types: [aws_security_group_rule]
      when: >-
        change.after.type == "ingress"
        && [change.after.cidr_blocks, change.after.ipv6_cidr_blocks].exists(blocks,
             blocks != null && blocks.exists(it, it in ["0.0.0.0/0", "::/0"]))
        && !(change.after.protocol == "tcp" && change.after.from_port == 443 && change.after.to_port == 443)
      message: Only port 443 may be open to the world
    - name: inline-ingress
      types: [aws_security_group, aws_default_security_group]
      # A new group without ingress blocks has an unknown `ingress`, which the first line passes over.
      # A dynamic block over an unknown list looks the same, and is judged during the apply.
      when: >-
        change.after_unknown.?ingress.orValue(false) != true
        && change.after.ingress.exists(rule,
             [rule.cidr_blocks, rule.ipv6_cidr_blocks].exists(blocks,
               blocks != null && blocks.exists(it, it in ["0.0.0.0/0", "::/0"]))
             && !(rule.protocol == "tcp" && rule.from_port == 443 && rule.to_port == 443))
      message: Only port 443 may be open to the world
