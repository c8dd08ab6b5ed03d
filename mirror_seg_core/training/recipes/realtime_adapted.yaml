# The second stage of `default`: the first goes on, while low-rank adapters train the backbone too.
extends: realtime
start_from: runs/realtime/last.safetensors
model: {options: {adapted_blocks: 6, dropout: 0.05, value_dropout: 0.25}}
train:
  - {path: rooms, views: 2}
  - {path: photos/train, views: 6}
  - {path: photos/train, tag: floor_mirror, views: 14}
  - {path: photos/train, tag: doorway, views: 2}
  - {path: nyu_corrected/train, views: 8, foreground_views: 30}
  - {path: nyu_video/train, views: 4}
augmentation: {close_up: 0.15, made_up_depth: 0.25, open_space: 0.4}
loss: {image_dice: 0.5}
optimiser: {rate: 1.5e-3, weight_decay: 0.1, warmup_steps: 20}
cache_tokens: false
validation: null
batch: 16
steps: 1100
save_every: 275
seed: 1
