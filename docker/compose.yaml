# CAMERA=realsense docker compose -f docker/compose.yaml up jazzy    (or jetson)
name: mirror_seg

x-node: &node
  # DDS finds the camera on the host's network, and takes its images from the host's /dev/shm.
  # A container's own /dev/shm holds 64 MB, less than one of our segments needs.
  network_mode: host
  ipc: host
  # The driver must be able to write to the node's shared memory, so run as the driver's user.
  user: ${RUN_AS:-1000:1000}
  environment:
    HOME: /data
    USER: robot # torch asks for the user's name, and this id may have none.
    ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
    ROS_LOCALHOST_ONLY:
    ROS_AUTOMATIC_DISCOVERY_RANGE:
  volumes:
    # The backbone, the converted model, logs and the surfaces file.
    - type: bind
      source: ${MIRROR_SEG_HOME:-~/mirror_seg}
      target: /data
      bind: {create_host_path: false}
  command: ros2 launch mirror_seg_ros mirror_seg.launch.py camera:=${CAMERA:-generic}
  stop_signal: SIGINT

services:
  jazzy:
    <<: *node
    profiles: [jazzy]
    build: {context: .., dockerfile: docker/jazzy.Dockerfile}
  jetson:
    <<: *node
    profiles: [jetson]
    build: {context: .., dockerfile: docker/jetson.Dockerfile}
    runtime: nvidia
    group_add: [video]
