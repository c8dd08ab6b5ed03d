# Adapt the shipped model to your own frames. --data is a folder with image/, mask/ and depth/.
start_from: default
train:
  - {path: ., views: 4}
rehearsal: 0.4
augmentation: {zoom: [1, 1.3], keep_foreground: true, flip: 0.5, colour: 0.7, tint: 0.5, sensor: true}
loss: {stages: [0.5, 0.5, 1.0], dice: 1.0, monocular: 0.5}
optimiser: {rate: 2.0e-4, warmup_steps: 10, clip_norm: 5}
batch_norm: frozen  # A few frames would spoil statistics that came from thousands.
cache_tokens: true
batch: 8
steps: 400
save_every: 100
