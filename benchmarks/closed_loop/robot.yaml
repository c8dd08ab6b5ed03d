# The simulated robot's own Nav2 parameters, over which config/nav2.yaml is merged. Rates, sizes and
# timeouts are those of Nav2's bring-up, but for the robot's radius and a 10 Hz pure pursuit.
controller_server:
  ros__parameters:
    controller_frequency: 10.0
    failure_tolerance: 0.3
    progress_checker_plugins: [progress]
    goal_checker_plugins: [goal]
    controller_plugins: [FollowPath]
    progress: {plugin: "nav2_controller::SimpleProgressChecker"}
    goal: {plugin: "nav2_controller::SimpleGoalChecker", yaw_goal_tolerance: 3.2}
    FollowPath:
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 0.5
      lookahead_dist: 0.4
      rotate_to_heading_angular_vel: 1.2
      inflation_cost_scaling_factor: 3.0

planner_server:
  ros__parameters:
    planner_plugins: [GridBased]
    GridBased: {plugin: "nav2_navfn_planner::NavfnPlanner"}

local_costmap:
  local_costmap:
    ros__parameters:
      update_frequency: 5.0
      global_frame: odom
      rolling_window: true
      width: 3
      height: 3
      resolution: 0.05
      robot_radius: 0.18
      inflation_layer: {cost_scaling_factor: 3.0, inflation_radius: 0.7}
      publish_frequency: 100.0  # After every update, for the benchmark to read.
      always_send_full_costmap: true

global_costmap:
  global_costmap:
    ros__parameters:
      update_frequency: 1.0
      global_frame: map
      track_unknown_space: true
      resolution: 0.05
      robot_radius: 0.18
      inflation_layer: {cost_scaling_factor: 3.0, inflation_radius: 0.7}
      publish_frequency: 100.0
      always_send_full_costmap: true

lifecycle_manager:
  ros__parameters:
    autostart: true
    bond_timeout: 4.0

collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    cmd_vel_in_topic: cmd_vel_nav
    cmd_vel_out_topic: cmd_vel
    transform_tolerance: 0.2
    source_timeout: 1.0
    polygons: [approach]
    approach:
      type: polygon
      action_type: approach
      footprint_topic: /local_costmap/published_footprint
      time_before_collision: 1.2
      min_points: 6
    observation_sources: [scan]
    scan: {type: scan, topic: /scan}
