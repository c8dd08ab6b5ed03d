"""The memory of surfaces. `tracker.py` is the way in, and `surface_map.py` holds the one update.

| Word | Meaning |
|---|---|
| `Track` | One learned surface over time: its `Shape`, and the `Belief` in it |
| `View` | A located frame on a coarse grid |
| `Sighting` | A region that the network flagged in a view |
| `Appearance` | The cells and the depths at which a known surface lies in a view |
| `Outcome` | What an update made of a frame's detections |
| `Placement` | A frame's pose, and the map that it refers to |
| `Look` | A camera's newest detections, with their placement and outcome |
| `Hits` | The known surfaces along a frame's rays, ready for the depth rules |
"""
