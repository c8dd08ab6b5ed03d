# The `default` model: the adapted one also learns a robot's views, with doorways from close by.
extends: realtime_adapted
start_from: runs/adapted/last.safetensors
train:
  - {path: tours, views: 2}
  - {path: rooms}
  - {path: photos/train, views: 6}
  - {path: photos/train, tag: floor_mirror, views: 16}
  - {path: photos/train, tag: doorway, views: 2}
  - {path: nyu_corrected/train, views: 7, foreground_views: 30}
  - {path: nyu_video/train, views: 4}
augmentation: {zoom: [1, 1.6], stretch: 1.35, close_up: 0.18}
optimiser: {rate: 1.3e-3}
steps: 5000
save_every: 250
seed: 3
