signers:
  frozen: RWTcH4h0fy5i+Xj+8aO5o2RXBMyTaUPKjsSpzqMO+3qCRpkyWEUf4Jq1
required: [nan_check]
fixed: [nan_check]
