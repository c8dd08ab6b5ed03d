# The default model's first stage, on renders alone. --data holds rooms/.
model:
  architecture: realtime
  options: {blocks: 3}
  input_size: [182, 140]
  keep_aspect: true
  depth_scaling: {range_m: 30}
  threshold: 0.9
  extent_ratio: 0.4
train:
  - {path: rooms, views: 2}
augmentation:
  {zoom: [1, 1.5], keep_foreground: true, flip: 0.5, colour: 0.7, tint: 0.7, blur: 0.15, noise: 0.2, sensor: true}
loss: {stages: [0.5, 0.5, 1.0], dice: 1.0, monocular: 0.5}
optimiser: {kind: muon, rate: 5.0e-3, weight_decay: 0.2, warmup_steps: 50, clip_norm: 5}
cache_tokens: true
batch: 32
steps: 4500
save_every: 250
