# The manual as a searchable site. tools/docs builds it.
site_name: ssl-run
site_description: Trains self-supervised image models, with hooks that are checked before the first step.
site_dir: build/site
strict: true

# In strict mode, every warning fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the default fonts would be fetched from the network
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

plugins: [search]

markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Start here: index.md
  - Guides:
      - Install: guides/install.md
      - Coming from Lightning: guides/lightning.md
      - Lightning's callbacks and VISSL's hooks: guides/callbacks.md
      - Train on your own images: guides/train.md
      - Train from a bucket, a web server or the hub: guides/buckets.md
      - Train on scientific images: guides/scientific.md
      - Start from a public model: guides/pretrained.md
      - Train from a script or a notebook: guides/python.md
      - Your own model, loss and augmentation: guides/python-models.md
      - Export, evaluate and reuse a model: guides/weights.md
      - Stop and resume a run: guides/resume.md
      - Train on several processes: guides/distributed.md
      - Train on a GPU: guides/gpus.md
      - Write a hook in Python: guides/python-hooks.md
      - Write a hook in C++ or C: guides/tutorial.md
      - Write a hook in Rust: guides/rust.md
      - Use LibTorch in a hook: guides/libtorch.md
      - Share hooks with a team: guides/packs.md
  - Reference:
      - Commands: reference/commands.md
      - Config: reference/config.md
      - Data: reference/data.md
      - Image formats: reference/image-formats.md
      - Views and augmentations: reference/views.md
      - Methods: reference/methods.md
      - Trunks: reference/trunks.md
      - Weights: reference/weights.md
      - Optimizers: reference/optimizers.md
      - Stock hooks: reference/stock-hooks.md
      - Hook API: reference/hooks.md
      - Packs and policies: reference/packs.md
      - Start-up checks: reference/start-up.md
      - Output folder: reference/outputs.md
      - Accuracy: reference/results.md
      - Benchmarks: reference/benchmarks.md
      - Compatibility: reference/compatibility.md
  - Internals:
      - Architecture: internals/architecture.md
      - Working on ssl-run: internals/development.md
      - Kernels: internals/kernels.md
      - Checkpoint format: internals/checkpoint-format.md
      - Bucket format: internals/bucket-format.md
      - Hook manifest and ABI: internals/manifest.md
      - Hook pack format: internals/pack-format.md
      - Packed data format: internals/packed-format.md
