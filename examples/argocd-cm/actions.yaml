# The actions on a Workspace, in the form that Argo CD reads. Each sets one annotation.
discovery.lua: |
  local status = obj.status or {}
  local plan = status.plan or {}
  local approved = (obj.metadata.annotations or {})["furrow.dev/approve"]
  local suspended = obj.spec.suspend == true

  local is_blocked = false
  for _, condition in ipairs(status.conditions or {}) do
    is_blocked = is_blocked or condition.reason == "PolicyDenied" or condition.reason == "OutsideWindow"
  end

  local waits = plan.id ~= nil
    and plan.id ~= approved
    and status.observedGeneration == obj.metadata.generation
    and obj.spec.apply ~= "Never"
    and not suspended
    and plan.missingApprovals == nil -- The annotation names nobody.
    and not is_blocked

  return {
    approve = {
      disabled = not waits,
      displayName = waits and ("Approve " .. plan.id .. ": " .. plan.summary) or "Approve",
      iconClass = "fa fa-fw fa-check",
    },
    reconcile = { disabled = suspended, displayName = "Reconcile", iconClass = "fa fa-fw fa-sync" },
  }
definitions:
  - name: approve
    action.lua: |
      -- `disabled` only greys out the menu item, so the action checks again that there is a plan.
      local status = obj.status or {}
      local id = (status.plan or {}).id
      if id == nil or status.observedGeneration ~= obj.metadata.generation then
        error("This Workspace has no plan to approve", 0)
      end
      obj.metadata.annotations = obj.metadata.annotations or {}
      obj.metadata.annotations["furrow.dev/approve"] = id
      return obj
  - name: reconcile
    action.lua: |
      -- Any new value starts a run. The resourceVersion changes even within one second, unlike a timestamp.
      local token = "argo-cd-" .. obj.metadata.resourceVersion
      obj.metadata.annotations = obj.metadata.annotations or {}
      obj.metadata.annotations["reconcile.fluxcd.io/requestedAt"] = token
      return obj
