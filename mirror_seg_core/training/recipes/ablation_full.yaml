# The mirror paper's main ablation on `realtime`: a short run on NYU alone. --data holds nyu/.
model:
  architecture: realtime
  input_size: [252, 196]
  keep_aspect: true
  depth_scaling: {range_m: 30}
train:
  - {path: nyu/train, views: 3, foreground_views: 16}
validation: nyu/val
augmentation:
  {zoom: [1, 1.5], keep_foreground: true, flip: 0.5, colour: 0.7, tint: 0.7, blur: 0.15, noise: 0.2, sensor: true}
loss: {stages: [0.5, 0.5, 1.0], dice: 1.0, monocular: 0.5}
optimiser: {kind: muon, rate: 5.0e-3, weight_decay: 0.2, warmup_steps: 20, clip_norm: 5}
cache_tokens: true
batch: 16
steps: 200
save_every: 250
