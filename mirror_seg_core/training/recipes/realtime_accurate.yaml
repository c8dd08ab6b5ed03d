# The `accurate` model: the first stage's decoder learns to read DINOv2-base, at more pixels.
extends: realtime
start_from: runs/realtime/last.safetensors
model:
  options: {backbone: facebook/dinov2-base, backbone_size: base}
  input_size: [280, 210]
train:
  - {path: rooms, every: 3}
  - {path: photos/train, views: 2, foreground_views: 3}
  - {path: photos/train, tag: floor_mirror, views: 7}
  - {path: nyu_corrected/train, views: 2, foreground_views: 9}
  - {path: nyu_video/train, views: 2}
validation: null
augmentation: {zoom: [1, 1.5], close_up: 0.18, made_up_depth: 0.25}
optimiser: {rate: 3.5e-3, warmup_steps: 20}
batch: 16
steps: 1800
seed: 2
