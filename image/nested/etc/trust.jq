def with_trust:
  [.env[]? | split("=")[0]] as $own
  | .env += [$trust[0] | del(.[$own[]]) | to_entries[] | "\(.key)=\(.value)"];

# A container's whole description, or for `exec`, that of one process.
if has("process") then .process |= with_trust else with_trust end
