# ROS 2 Humble on JetPack 6; build it on the Jetson. This image has not been built; see
# docs/installation.md. The base is any Ubuntu 22.04 image with NVIDIA's torch for your JetPack.
ARG BASE=nvcr.io/nvidia/pytorch:24.10-py3-igpu
FROM $BASE
SHELL ["/bin/bash", "-c"]

ADD --chmod=644 https://raw.githubusercontent.com/ros/rosdistro/master/ros.key /usr/share/keyrings/ros.gpg
RUN echo "deb [signed-by=/usr/share/keyrings/ros.gpg] http://packages.ros.org/ros2/ubuntu jammy main" \
      > /etc/apt/sources.list.d/ros2.list \
    && apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      python3-venv python3-colcon-common-extensions ros-humble-ros-base ros-humble-bondpy \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv --system-site-packages /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1

WORKDIR /ws
COPY . src/mirror_seg_ros
RUN pip install -U pip && pip install './src/mirror_seg_ros[robot]' \
    && . /opt/ros/humble/setup.bash && python -m colcon build

ENTRYPOINT ["bash", "-c", ". /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "mirror_seg_ros", "mirror_seg.launch.py"]
