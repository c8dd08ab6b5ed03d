# Ground floor
version: 1
frame: map
surfaces:
  - {kind: glass, wall: [[1.0, -0.5], [1.0, 0.5]]}  # the front door
  - kind: mirror
    wall: [[4, 0], [4, 1.5]]
    heights: [0.3, 1.8]
  - {kind: mirror, learned: true, corners: [[3, 0, 0.2], [3, 1, 0.2], [3, 1, 1.9], [3, 0, 1.9]]}
openings:
  - {wall: [[0, 2], [0.9, 2]]}
