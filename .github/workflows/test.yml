name: test
on: [push, pull_request]

jobs:
  ros:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy]
    container:
      image: ros:${{ matrix.distro }}
      options: --shm-size 1g
    defaults:
      run: {shell: bash}
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - name: Install the system packages
        run: |
          apt-get update
          apt-get install -y python3-venv ros-${{ matrix.distro }}-{bondpy,cv-bridge}
      - name: Lint, type-check and test
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          make test

  # With the newest libraries, and ROS from wheels.
  wheels:
    runs-on: ubuntu-24.04
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
