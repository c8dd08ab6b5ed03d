# Merge these keys into your Nav2 parameters; docs/navigation.md gives the reasons. They were run
# in Nav2 1.3 (Jazzy), and checked against the source of the humble branch.
#
# If you change them, keep three things:
# - The mirror layer stays separate. Layers combine by maximum, so no other sensor can clear it.
# - In the other layers marking reaches as far as clearing, since a ray also clears the cell in which
#   it ends. The mirror layer's rays stop short of the known surfaces.
# - Clearing clouds have no height limits, since Nav2 drops points by height before it traces them.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [voxel_layer, mirror_layer, inflation_layer]
      mirror_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        max_obstacle_height: 2.0
        observation_sources: mirrors no_mirrors
        mirrors:  # The known surfaces, also those out of view.
          topic: /mirror_seg/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        no_mirrors:  # Rays up to where no surface stands, so that a false alarm goes again.
          topic: /mirror_seg/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 6.0  # The robot has often turned away by the time a false alarm goes.
      voxel_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        origin_z: 0.0
        z_resolution: 0.125  # 16 voxels, the most there can be, reach 2 m. The camera must be inside.
        z_voxels: 16
        max_obstacle_height: 2.0
        observation_sources: scan camera camera_rays  # Without a lidar, leave out scan.
        scan:  # Measurements only: a false alarm never gets into this layer.
          topic: /mirror_seg/scan_filtered
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          raytrace_max_range: 3.0
        camera:  # Likewise.
          topic: /mirror_seg/points_filtered
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 1.5  # Your robot's height. At 2 m, door lintels block the way.
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        camera_rays:  # They end on a mirror, so they clear what has left the space before it.
          topic: /mirror_seg/points
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 3.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer

global_costmap:
  global_costmap:
    ros__parameters:
      update_frequency: 2.0  # At the usual 1 Hz, an opened door often takes over 2 s to clear.
      plugins: [static_layer, obstacle_layer, mirror_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_subscribe_transient_local: true
      obstacle_layer:  # Without a lidar, use a copy of voxel_layer in its place.
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: scan
        scan:
          topic: /mirror_seg/scan_filtered
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          raytrace_max_range: 3.0
      mirror_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 1
        max_obstacle_height: 2.0
        observation_sources: mirrors no_mirrors
        mirrors:
          topic: /mirror_seg/obstacles
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          expected_update_rate: 0.5
        no_mirrors:
          topic: /mirror_seg/clearing
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -100.0
          max_obstacle_height: 100.0
          raytrace_max_range: 6.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer

collision_monitor:
  ros__parameters:
    observation_sources: [mirrors]  # Keep your other sources in this list.
    # On Jazzy a source this stale stops the robot. Humble only warns, and ignores the source.
    source_timeout: 1.0
    mirrors:
      type: pointcloud
      topic: /mirror_seg/obstacles
      min_height: 0.1
      max_height: 2.0
      enabled: true

# Localisation and mapping get the scan without the reflections.
amcl:
  ros__parameters:
    scan_topic: /mirror_seg/scan_filtered
slam_toolbox:
  ros__parameters:
    scan_topic: /mirror_seg/scan_filtered
