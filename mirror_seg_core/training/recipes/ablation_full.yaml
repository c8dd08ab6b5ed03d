# The mirror paper's main ablation on `realtime`: a short run on NYU alone. --data holds nyu/.
extends: realtime
model: {input_size: [252, 196], options: {blocks: 2}}
train:
  - {path: nyu/train, views: 3, foreground_views: 16}
validation: nyu/val
optimiser: {warmup_steps: 20}
batch: 16
steps: 200
