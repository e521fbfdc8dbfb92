# Written by `./dev record` from what the release stored. Never edit it.
---
Digest:
  S: 508792b6e226297342400f4af159ff95
LockID:
  S: state/dependent.tfstate-md5
---
Digest:
  S: d2814b7d1062fde4a537ff67d1f03cf3
LockID:
  S: state/doomed.tfstate-md5
---
Digest:
  S: 423c9da7bda9a13294ff8bb337e37f53
LockID:
  S: state/drifted.tfstate-md5
---
Digest:
  S: 7f0624ee8935f41082b32771f36f9ef6
LockID:
  S: state/env:/dev/./net/terraform.tfstate-md5
---
Digest:
  S: 17c8779c256d39bb70d898be18f136bb
LockID:
  S: state/held.tfstate-md5
---
Digest:
  S: 63dfc6e633a6b7eb9181788798fadf45
LockID:
  S: state/interrupted.tfstate-md5
---
Info:
  S: '{"ID":"4b2fe304-4b01-4dc1-a948-eac371c5d951","Operation":"OperationTypeApply","Info":"Furrow, for Workspace team/killed (UID 86acd8b3-8bdd-4002-a86d-48c37c3b4562)","Who":"furrow@vm","Version":"1.11.0","Created":"2026-12-29T14:30:01Z","Path":"state/killed.tfstate"}'
LockID:
  S: state/killed.tfstate
---
Digest:
  S: 7a2f7ed752d313bcd51ea391cac664db
LockID:
  S: state/killed.tfstate-md5
---
Info:
  S: '{"ID":"4224562c-370b-407e-aa85-786332a84bb9","Operation":"OperationTypeApply","Info":"Furrow, for Workspace team/locked (UID e4e05cfe-83be-424c-a197-6da9ab5f974d)","Who":"furrow@vm","Version":"1.11.0","Created":"2026-12-29T14:30:02Z","Path":"state/locked.tfstate"}'
LockID:
  S: state/locked.tfstate
---
Digest:
  S: eb79df78d41df9465f8dcfdf82bbf98c
LockID:
  S: state/locked.tfstate-md5
---
Digest:
  S: e36eed12567601e784374b7e7bbf98bc
LockID:
  S: state/migrated.tfstate-md5
---
Info:
  S: '{"ID":"b83cb8e8-da72-4de8-94c7-74e8ddde6c0a","Operation":"OperationTypeApply","Info":"Furrow, for Workspace team/parked (UID f5b266d1-5408-4dfe-8995-3a9aa1bbdf26)","Who":"furrow@vm","Version":"1.11.0","Created":"2026-12-29T14:30:03Z","Path":"state/parked.tfstate"}'
LockID:
  S: state/parked.tfstate
---
Digest:
  S: 00a241b2e83d3b90f58e52e8adab196b
LockID:
  S: state/parked.tfstate-md5
