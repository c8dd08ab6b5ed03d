augmentation:
  bicubic: false
  blur: 0.08
  blur_sigma: null
  close_up: 0.22
  colour: 0.7
  dim: 0.15
  flip: 0.5
  grey: 0.06
  keep_foreground: false
  keystone: 0.06
  made_up_depth: 0.4
  motion_blur: 0.08
  no_return: 0.15
  noise: 0.15
  roll_degrees: 4.0
  sensor: true
  stretch: 1.25
  tint: 0.7
  zoom:
  - 1.0
  - 1.4
batch: 2
batch_norm: local
cache_tokens: false
epochs: 1
inference_size: null
loss:
  dice: 0.7
  edge: 0.25
  edge_thickness: 8
  final: 1.0
  image_dice: 0.7
  monocular: 0.5
  safe: 0.1
  safe_alpha: 5.0
  stages:
  - 0.5
  - 0.5
  - 1.0
model:
  architecture: realtime
  class_thresholds:
    glass: 0.8
  classes:
  - background
  - mirror
  - glass
  default_classes:
  - mirror
  depth_scaling:
    kind: metric
    range_m: 30.0
  extent_ratio: 0.4
  input_size:
  - 84
  - 56
  keep_aspect: true
  options:
    adapted_blocks: 1
    adapter_rank: 4
    blocks: 1
    class_token: false
    correction: false
    depth_branch: false
    dropout: 0.1
    layers:
    - 12
    value_dropout: 0.45
    width: 8
  threshold: 0.9
optimiser:
  clip_norm: 5.0
  decay_backbone_norms: true
  kind: muon
  per_epoch: false
  power: 1.0
  rate: 0.005
  warmup_steps: 50
  weight_decay: 0.2
precision: bf16
pretrained: true
save_every: 250
seed: 0
start_from: null
steps: 2
train:
- every: 1
  foreground_views: null
  path: .
  repeats: 1
  tag: null
  views: 1
validation: null
workers: 0
