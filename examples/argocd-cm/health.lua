-- Argo CD's health check for a Workspace, Repository, Module or PlanPolicy, which it passes in as `obj`.
-- Argo CD does not load the libraries `string` and `math` by default, so this script uses neither.

local status = obj.status or {}

local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function holds(kind)
  return conditions[kind] ~= nil and conditions[kind].status == "True"
end

local function health(code, message)
  return { status = code, message = message }
end

local ready = conditions.Ready
if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return health("Progressing", "Waiting for Furrow to see this version")
end
-- A plan that a PlanPolicy denies is stalled too.
if holds("Stalled") then
  return health("Degraded", ready.message)
end
if ready.reason == "AwaitingApproval" or ready.reason == "OutsideWindow" or ready.reason == "Suspended" then
  return health("Suspended", ready.message)
end
if holds("Reconciling") or not holds("Ready") or obj.metadata.deletionTimestamp ~= nil then
  return health("Progressing", ready.message)
end
if holds("Drifted") then
  return health("Healthy", conditions.Drifted.message .. ". " .. ready.message)
end
return health("Healthy", ready.message)
