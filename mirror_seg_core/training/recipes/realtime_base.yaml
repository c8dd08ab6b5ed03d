# The second stage of `accurate`: the first stage's decoder learns to read DINOv2-base, at more pixels.
extends: realtime
start_from: runs/realtime/last.safetensors
model:
  options: {backbone: facebook/dinov2-base, backbone_size: base, value_dropout: 0.4}
  input_size: [280, 210]
inference_size: [364, 280]
train:
  - {path: rooms, every: 6, repeats: 2}
  - {path: photos/train, views: 2}
  - {path: photos/train, tag: floor_mirror, views: 5}
  - {path: nyu_corrected/train, views: 1, foreground_views: 7, repeats: 2}
  - {path: nyu_video/train}
validation: null
augmentation: {zoom: [1, 1.5], close_up: 0.18, made_up_depth: 0.25, open_space: 0.4}
optimiser: {rate: 3.5e-3, warmup_steps: 20}
batch: 16
steps: 1300
seed: 2
