<?xml version="1.0"?>
<package format="3">
  <name>mirror_seg_ros</name>
  <version>0.4.0</version>
  <description>Stops robots from believing mirrors: RGB-D mirror masks and repaired depth.</description>
  <maintainer email="maintainers@example.org">The mirror_seg_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- The Python libraries come from pip; see setup.py and docs/installation.md.
       bondpy is optional: it lets Nav2's lifecycle manager watch the node. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <test_depend>cv_bridge</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
