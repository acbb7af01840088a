signers:
  frozen: {key: RWRx0R0P515Q4NlWPKOnVjSFffslJecCGpMk7+SCY3IhWz/FI5xtPUXE, packs: [frozen]}
require_signed: true
required: [nan_check]
revoked:
  frozen@0.9.0: it was never released
