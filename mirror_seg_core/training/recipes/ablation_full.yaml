# The mirror paper's main ablation, on a shorter first stage of the shipped models.
extends: realtime
model: {threshold: 0.5, extent_ratio: 1}
train:
  - {path: rooms, every: 3}
  - {path: photos/train, views: 1}
  - {path: nyu_corrected/train, views: 2, foreground_views: 10}
  - {path: nyu_video/train, views: 2}
batch: 16
steps: 600
save_every: 600
