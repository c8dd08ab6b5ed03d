# Every parameter of the node, at its default. Only `threshold` can change while it runs.
/**/mirror_seg:
  ros__parameters:
    # "default", the path of a checkpoint, or a bundle from `mirror-seg export`.
    model: default
    # A folder with the frozen backbone. Empty finds it by name, in the cache or by download.
    backbone: ""
    # auto, cuda, cuda:N, cpu, openvino, openvino-float32, torch-cpu or torch-cuda.
    device: auto
    # CPU threads for the network; 0 lets the engine choose.
    threads: 0
    # The model's classes to invalidate, separated by commas. Empty takes all but the background.
    classes: ""
    # From 0 to 1: higher gives fewer false alarms and more misses. -1 takes the checkpoint's own.
    threshold: -1.0
    # Smooth masks and remember planes from frame to frame.
    smoothing: true
    # raw or compressed.
    color_transport: raw
    # raw, compressed (16-bit PNG) or compressedDepth.
    depth_transport: raw
    # Seconds by which the stamps of a colour and a depth image may differ.
    pairing_tolerance: 0.017
    # Depth with another frame_id than colour is refused as unregistered, unless this is true.
    assume_registered: false
    # Set to false when a lifecycle manager configures and activates the node.
    autostart: true
