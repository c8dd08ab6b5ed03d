# Every parameter of the node, at its default. Only `threshold` can change while it runs.
/**/mirror_seg:
  ros__parameters:
    # "default", "accurate", the path of a checkpoint, or a bundle from `mirror-seg export`.
    model: default
    # A folder with the frozen backbone. Empty finds it by name, in the cache or by download.
    backbone: ""
    # auto, cuda, cuda:N, cpu, openvino, openvino-float32, torch-cpu or torch-cuda.
    device: auto
    # CPU threads for the network; 0 lets the engine choose.
    threads: 0
    # What to act on, such as [mirror, glass]. Empty takes the model's default.
    classes: ""
    # From 0 to 1: higher gives fewer false alarms and more misses. -1 takes the checkpoint's own.
    threshold: -1.0
    # Smooth masks and planes from frame to frame.
    smoothing: true
    # The TF frame of the map. Empty takes map where TF has it, else odom.
    world_frame: ""
    # A surfaces file to load at the start, and to save confirmed surfaces to.
    map_file: ""
    # Set to false when a lifecycle manager configures and activates the node.
    autostart: true
    # The names of several cameras, such as [front, rear]; see two_cameras.yaml. Each can set any of
    # the parameters below for itself.
    cameras: ""

    # The most runs of the network a second. Frames between them are answered from the map.
    # With 0, every frame waits for its own.
    detect_rate: 10.0
    # Degrees by which the picture must turn clockwise to be upright, where TF does not tell.
    rotation: 0
    # Metres for one unit of depth. 0 takes the usual: mm for integers, m for floats.
    depth_unit: 0.0
    # raw, compressed or zstd.
    color_transport: raw
    # raw, compressed (16-bit PNG), compressedDepth or zstd.
    depth_transport: raw
    # Seconds by which the stamps of a colour and a depth image may differ.
    pairing_tolerance: 0.017
    # Take depth as registered to colour, whatever its frame_id says.
    assume_registered: false
    # The depth image's optical frame, where the driver names a wrong one.
    frame_id: ""
    # Topics, as an alternative to remapping. Empty takes color/image, depth/image,
    # depth/camera_info, and the camera_info beside the colour topic.
    color_topic: ""
    depth_topic: ""
    info_topic: ""
    color_info_topic: ""
    # A realsense2_camera_msgs/RGBD topic, in place of those four.
    rgbd_topic: ""
