# The shipped weights: the second stage with NYU `val` added.
extends: realtime_held_out
train:
  - {path: nyu/train, views: 5, foreground_views: 16, repeats: 4}
  - {path: nyu/val, views: 5, foreground_views: 16, repeats: 4}
  - {path: rooms, views: 2}
steps: 1300
