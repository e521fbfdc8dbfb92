# Written by `./dev record` from what the release stored. Never edit it.
---
Digest:
  S: 3cfc36b6474178eab7c147fb0d47bedd
LockID:
  S: state/dependent.tfstate-md5
---
Digest:
  S: 50eba423dca3ce550aa721031037b080
LockID:
  S: state/doomed.tfstate-md5
---
Digest:
  S: cf0a8147836a95835f4c731e0ef7c2a3
LockID:
  S: state/drifted.tfstate-md5
---
Digest:
  S: fecfab03000a124c86af94e536ef201c
LockID:
  S: state/env:/dev/./net/terraform.tfstate-md5
---
Digest:
  S: 18d64209899d07c94be0faa0c2379197
LockID:
  S: state/held.tfstate-md5
---
Digest:
  S: 1db37d4ea486d5984e1dd4e4df998cc9
LockID:
  S: state/interrupted.tfstate-md5
---
Info:
  S: '{"ID":"7b1abdfa-d2cc-4247-9f2e-d103e6782d6d","Operation":"OperationTypeApply","Info":"Furrow, for Workspace team/killed (UID 4f37fb64-2925-4716-a22f-5dd120fd4753)","Who":"furrow@vm","Version":"1.11.0","Created":"2026-12-29T14:18:42Z","Path":"state/killed.tfstate"}'
LockID:
  S: state/killed.tfstate
---
Digest:
  S: 8722975b8ab4c5ae6a69971a0cf8541a
LockID:
  S: state/killed.tfstate-md5
---
Info:
  S: '{"ID":"92696712-a8a5-4c1c-b5f8-64094e83196d","Operation":"OperationTypeApply","Info":"Furrow, for Workspace team/locked (UID 42265c1b-c068-4d36-859a-8c859d6d0380)","Who":"furrow@vm","Version":"1.11.0","Created":"2026-12-29T14:18:43Z","Path":"state/locked.tfstate"}'
LockID:
  S: state/locked.tfstate
---
Digest:
  S: 18c33b7441f00403e83aaf4e2646eb59
LockID:
  S: state/locked.tfstate-md5
---
Digest:
  S: 4a43b4f49b2522d1a924dd74fb349078
LockID:
  S: state/migrated.tfstate-md5
---
Info:
  S: '{"ID":"43a7811f-2c5a-405b-af7e-13b382daa113","Operation":"OperationTypeApply","Info":"Furrow, for Workspace team/parked (UID 7769efaf-b698-4f6d-80e5-645f0f962962)","Who":"furrow@vm","Version":"1.11.0","Created":"2026-12-29T14:18:43Z","Path":"state/parked.tfstate"}'
LockID:
  S: state/parked.tfstate
---
Digest:
  S: 370ee4ed96b0337e56ed64939a11ad9e
LockID:
  S: state/parked.tfstate-md5
