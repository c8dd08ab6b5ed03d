# The second stage, with real frames, but without NYU `val`. --data holds nyu/ and rooms/.
extends: realtime
start_from: runs/realtime/last.safetensors
model: {options: {dropout: 0.3}}
train:
  - {path: nyu/train, views: 5, foreground_views: 16, repeats: 5}
  - {path: rooms, views: 2}
optimiser: {rate: 3.0e-3, warmup_steps: 10}
steps: 1100
seed: 1
