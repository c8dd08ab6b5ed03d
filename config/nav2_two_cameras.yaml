# For the node of two_cameras.yaml: merge this over nav2.yaml. Each camera is a source of its own,
# since a cloud's rays start at its frame's origin.
local_costmap:
  local_costmap:
    ros__parameters:
      mirror_layer:
        observation_sources: front_mirrors front_no_mirrors rear_mirrors rear_no_mirrors
        front_mirrors:
          topic: /mirror_seg/front/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        front_no_mirrors:
          topic: /mirror_seg/front/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 6.0
        rear_mirrors:
          topic: /mirror_seg/rear/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        rear_no_mirrors:
          topic: /mirror_seg/rear/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 6.0
      voxel_layer:
        observation_sources: scan front front_rays rear rear_rays
        front:
          topic: /mirror_seg/front/points_filtered
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 1.5  # Your robot's height. At 2 m, door lintels block the way.
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        front_rays:
          topic: /mirror_seg/front/points
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 3.0
        rear:
          topic: /mirror_seg/rear/points_filtered
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 1.5  # Your robot's height. At 2 m, door lintels block the way.
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        rear_rays:
          topic: /mirror_seg/rear/points
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 3.0

global_costmap:
  global_costmap:
    ros__parameters:
      mirror_layer:
        observation_sources: front_mirrors front_no_mirrors rear_mirrors rear_no_mirrors
        front_mirrors:
          topic: /mirror_seg/front/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        front_no_mirrors:
          topic: /mirror_seg/front/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 6.0
        rear_mirrors:
          topic: /mirror_seg/rear/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        rear_no_mirrors:
          topic: /mirror_seg/rear/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 6.0

collision_monitor:
  ros__parameters:
    observation_sources: [front_mirrors, rear_mirrors]  # Keep your other sources in this list.
    front_mirrors: {type: pointcloud, topic: /mirror_seg/front/obstacles, min_height: 0.1, max_height: 2.0}
    rear_mirrors: {type: pointcloud, topic: /mirror_seg/rear/obstacles, min_height: 0.1, max_height: 2.0}
