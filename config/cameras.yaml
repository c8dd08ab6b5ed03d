# Each driver's default topics, for `camera:=`.
#
# `pairing_tolerance` is given where colour and depth run freely by default, so that their stamps
# can be half a frame apart: 50 ms at 10 Hz. It never exceeds half a frame at the actual rate, and
# it does not apply with a `params_file` of your own. The other drivers stamp both images alike.
generic:
  color_topic: color/image
  depth_topic: depth/image
  info_topic: depth/camera_info
realsense:  # Start the driver with align_depth.enable:=true enable_sync:=true.
  color_topic: /camera/camera/color/image_raw
  depth_topic: /camera/camera/aligned_depth_to_color/image_raw
  info_topic: /camera/camera/aligned_depth_to_color/camera_info
realsense_unaligned:  # The driver's defaults, with depth's wider view. Needs the driver's TF.
  color_topic: /camera/camera/color/image_raw
  depth_topic: /camera/camera/depth/image_rect_raw
  info_topic: /camera/camera/depth/camera_info
  pairing_tolerance: 0.05
orbbec:  # Start the driver with depth_registration:=true. An Astra runs at 10 Hz without sync.
  color_topic: /camera/color/image_raw
  depth_topic: /camera/depth/image_raw
  info_topic: /camera/depth/camera_info
  pairing_tolerance: 0.05
zed:  # Before 5.1, pass color_topic:=/zed/zed_node/rgb/image_rect_color.
  color_topic: /zed/zed_node/rgb/color/rect/image
  depth_topic: /zed/zed_node/depth/depth_registered
  info_topic: /zed/zed_node/depth/camera_info
oak:  # depthai-ros v2.
  color_topic: /oak/rgb/image_rect
  depth_topic: /oak/stereo/image_raw
  info_topic: /oak/stereo/camera_info
  pairing_tolerance: 0.05
oak_v3:  # depthai-ros v3, which has no image_rect.
  color_topic: /oak/rgb/image_raw
  depth_topic: /oak/stereo/image_raw
  info_topic: /oak/stereo/camera_info
  pairing_tolerance: 0.05
turtlebot4:  # In its oakd_*.yaml, set camera.i_pipeline_type: RGBD and rgb.i_publish_topic: true.
  color_topic: oakd/rgb/image_raw
  depth_topic: oakd/stereo/image_raw
  info_topic: oakd/stereo/camera_info
  pairing_tolerance: 0.05
turtlebot4_gazebo:
  color_topic: oakd/rgb/preview/image_raw
  depth_topic: oakd/rgb/preview/depth
  info_topic: oakd/rgb/preview/camera_info
gazebo:  # An rgbd_camera through ros_gz_bridge. If its frame is not the optical one, set frame_id.
  color_topic: /rgbd_camera/image
  depth_topic: /rgbd_camera/depth_image
  info_topic: /rgbd_camera/camera_info
azure_kinect:
  color_topic: rgb/image_raw
  depth_topic: depth_to_rgb/image_raw
  info_topic: depth_to_rgb/camera_info
