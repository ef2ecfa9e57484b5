signers:
  ci: ed25519:mgZtBBdXewgFOgTu9CwhZGCm1rhji0kfKWiDPAEOYr4=
stacks:
  dev:
    requirePlan: {signatures: 1, sameProgram: true}
