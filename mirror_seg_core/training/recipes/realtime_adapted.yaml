# The `default` model: the first stage goes on, while low-rank adapters train the backbone too.
extends: realtime
start_from: runs/realtime/last.safetensors
model: {options: {adapted_blocks: 6, value_dropout: 0.3}}
augmentation: {made_up_depth: 0.25}
optimiser: {rate: 1.5e-3, weight_decay: 0.1, warmup_steps: 20}
cache_tokens: false
batch: 16
steps: 1100
save_every: 100
seed: 1
