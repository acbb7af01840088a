format: 2
name: recipes
version: 1.0.0
vetted_by: ssl-run 0.1.0
configs:
  base.yaml:
    size: 51
    digest: sha256:2bab2fffa0aa7cd939da0077265fe9e1f126e9dd69f240eae4ccb34eea08ba60
files:
  weights/tiny.safetensors:
    size: 10712
    digest: sha256:f21bb9513d7d9b901cf1e637b77709ba2e749e2d7c9922141aab0936f46d5ff3
