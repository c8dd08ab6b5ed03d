# The `accurate` model: low-rank adapters train DINOv2-base too, also on a robot's views.
extends: realtime_default
start_from: runs/base/last.safetensors
model:
  options: {backbone: facebook/dinov2-base, backbone_size: base, adapted_blocks: 4}
  input_size: [280, 210]
inference_size: [364, 280]
train:
  - {path: tours, every: 2}
  - {path: rooms, every: 4}
  - {path: photos/train, views: 2}
  - {path: photos/train, tag: floor_mirror, views: 8}
  - {path: nyu_corrected/train, views: 2, foreground_views: 12}
  - {path: nyu_video/train}
optimiser: {rate: 1.0e-3}
batch: 12
steps: 360
save_every: 20
seed: 4
