signers:
  ci: ed25519:e7cm6oj3OJKE143JAOMe9sTHejDlh2ZCkGFCr2eC0yc=
stacks:
  dev:
    requirePlan: {signatures: 1, sameProgram: true}
