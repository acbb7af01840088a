format: 3
name: frozen
version: 1.0.0
platform: linux-x86_64
abi: 1
vetted_by: ssl-run 0.1.0
hooks:
  tally:
    version: 1.0.0
    language: python
    size: 752
    digest: sha256:6001cab7dea8a2d0ef7eaed663fa168c4e161e3574f070120de38648fccdd6ea
    libraries: [torch]
    vetting:
      manifest: passed
      libraries: passed
      life cycle: passed
      two instances: passed
      state round trip: passed
      option edges: passed
