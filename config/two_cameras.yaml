# Two RealSense cameras in one node. Start it with params_file:= this file, and give each camera's
# sources to Nav2 as in nav2_two_cameras.yaml.
/**/mirror_seg:
  ros__parameters:
    cameras: [front, rear]
    front:
      color_topic: /front/camera/color/image_raw
      depth_topic: /front/camera/aligned_depth_to_color/image_raw
      info_topic: /front/camera/aligned_depth_to_color/camera_info
    rear:
      color_topic: /rear/camera/color/image_raw
      depth_topic: /rear/camera/aligned_depth_to_color/image_raw
      info_topic: /rear/camera/aligned_depth_to_color/camera_info
      detect_rate: 5.0
