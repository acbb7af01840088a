format: 1
name: frozen
version: 1.0.0
platform: linux-x86_64
abi: 1
glibc: 2.2.5
vetted_by: ssl-run 0.1.0
hooks:
  loss_limit:
    version: 1.0.0
    size: 6200
    digest: sha256:8ffafbf5579e0088b54eeb95cafecebae87243b9dfa767ca534df422547f0668
    libraries: [libc.so.6]
    options:
      limit: 0.001
    vetting:
      manifest: passed
      exported symbols: passed
      libraries: passed
      life cycle: passed
      two instances: passed
      state round trip: passed
      option edges: passed
