# Written by ssl-run trust, which does not keep comments.
signers:
  frozen:
    key: RWRx0R0P515Q4NlWPKOnVjSFffslJecCGpMk7+SCY3IhWz/FI5xtPUXE
    packs: [frozen]
revoked:
  frozen@0.8.0: it was never released
