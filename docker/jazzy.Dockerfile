# ROS 2 Jazzy on the CPU. This image has not been built; see docs/installation.md.
FROM ros:jazzy-ros-base
SHELL ["/bin/bash", "-c"]

RUN apt-get update && apt-get install -y --no-install-recommends python3-venv ros-jazzy-bondpy \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv --system-site-packages /opt/venv
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1
RUN pip install 'numpy<2' torch torchvision --index-url https://download.pytorch.org/whl/cpu

WORKDIR /ws
COPY . src/mirror_seg_ros
RUN pip install './src/mirror_seg_ros[robot]' \
    && . /opt/ros/jazzy/setup.bash && python -m colcon build

ENTRYPOINT ["bash", "-c", ". /ws/install/setup.bash && exec \"$@\"", "--"]
CMD ["ros2", "launch", "mirror_seg_ros", "mirror_seg.launch.py"]
