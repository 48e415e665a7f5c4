# For Zensical. `make docs` gathers the pages first.
site_name: mxkit
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false # so that the site opens from the disk
extra_css: [site.css]
theme:
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}
markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: true, slugify: !!python/name:markdown.extensions.toc.slugify_unicode }
nav:
  - mxkit: README.md
  - Guides:
      - docs/install.md
      - docs/converting.md
      - docs/calibrating.md
      - docs/running.md
      - docs/choosing.md
      - docs/training.md
      - docs/migrating.md
  - Runtimes and models:
      - docs/targets.md
      - docs/tokenizers.md
      - docs/models.md
  - Speed:
      - docs/performance.md
      - docs/ceilings.md
      - docs/peers.md
      - docs/matmul-peers.md
  - Operators:
      - docs/operators/mx_quantize.md
      - docs/operators/mx_dequantize.md
      - docs/operators/mx_fake_quantize.md
      - docs/operators/mx_gptq.md
      - docs/operators/mx_matmul.md
      - docs/operators/rms_norm.md
      - docs/operators/layer_norm.md
      - docs/operators/residual_add.md
      - docs/operators/norm_grad.md
      - docs/operators/swiglu.md
      - docs/operators/swiglu_grad.md
      - docs/operators/mx_quantize_dual.md
      - docs/operators/mx_quantize_groups.md
      - docs/operators/mx_quantize_two_level.md
      - docs/operators/put_along_axis.md
      - docs/operators/take_along_axis.md
      - docs/operators/broadcast_tensors.md
      - docs/operators/indexing_grad.md
  - To the bit:
      - docs/mx.md
      - docs/matmul.md
      - docs/norms.md
      - docs/indexing.md
  - Interfaces:
      - docs/python.md
      - docs/errors.md
      - docs/command-line.md
      - docs/graphs.md
      - docs/calls.md
      - docs/aclnn.md
      - docs/cuda.md
      - docs/plugins.md
  - The project:
      - docs/guarantees.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
  - 中文:
      - 简介: README.zh.md
      - docs/zh/mx_quantize.md
      - docs/zh/mx_dequantize.md
      - docs/zh/mx_fake_quantize.md
      - docs/zh/mx_gptq.md
      - docs/zh/mx_matmul.md
      - docs/zh/rms_norm.md
      - docs/zh/layer_norm.md
      - docs/zh/residual_add.md
      - docs/zh/norm_grad.md
      - docs/zh/swiglu.md
      - docs/zh/swiglu_grad.md
      - docs/zh/mx_quantize_dual.md
      - docs/zh/mx_quantize_groups.md
      - docs/zh/mx_quantize_two_level.md
      - docs/zh/put_along_axis.md
      - docs/zh/take_along_axis.md
      - docs/zh/broadcast_tensors.md
      - docs/zh/indexing_grad.md
