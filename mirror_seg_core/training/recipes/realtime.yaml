# The first stage of both shipped models: a decoder on frozen DINOv2-small.
# docs/model-card.md says what --data holds.
model:
  architecture: realtime
  options: {layers: [8, 10, 12], class_token: false, blocks: 3, dropout: 0.1, value_dropout: 0.45}
  classes: [background, mirror, glass]
  default_classes: [mirror]
  input_size: [182, 140]
  keep_aspect: true
  depth_scaling: {range_m: 30}
  threshold: 0.9
  extent_ratio: 0.4
train:
  - {path: rooms, views: 1, foreground_views: 2}
  - {path: photos/train, views: 4, foreground_views: 6}
  - {path: photos/train, tag: floor_mirror, views: 14}
  - {path: nyu_corrected/train, views: 5, foreground_views: 18}
  - {path: nyu_video/train, views: 3, foreground_views: 5}
validation: nyu_corrected/val
augmentation:
  zoom: [1, 1.4]
  close_up: 0.22
  stretch: 1.25
  roll_degrees: 4
  keystone: 0.06
  flip: 0.5
  colour: 0.7
  tint: 0.7
  blur: 0.08
  motion_blur: 0.08
  grey: 0.06
  dim: 0.15
  noise: 0.15
  sensor: true
  no_return: 0.15
  made_up_depth: 0.4
loss: {stages: [0.5, 0.5, 1.0], dice: 0.7, image_dice: 0.7, monocular: 0.5}
optimiser: {kind: muon, rate: 5.0e-3, weight_decay: 0.2, warmup_steps: 50, clip_norm: 5}
cache_tokens: int8
batch: 32
steps: 2500
save_every: 250
