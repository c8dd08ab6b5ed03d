# The `default` model: the adapted one also learns a robot's views, with doorways from close by.
extends: realtime_adapted
start_from: runs/adapted/last.safetensors
train:
  - {path: tours, views: 6, foreground_views: 3}
  - {path: rooms, views: 2}
  - {path: photos/train, views: 5}
  - {path: photos/train, tag: floor_mirror, views: 14}
  - {path: nyu_corrected/train, views: 6, foreground_views: 30}
  - {path: nyu_video/train, views: 3}
optimiser: {rate: 8.0e-4, warmup_steps: 10}
steps: 480
workers: 1
seed: 3
