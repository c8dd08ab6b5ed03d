PYTHON ?= python3
VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin

ifdef ROS_DISTRO
  # A sourced ROS, and a Jetson's own torch, live in the system's packages.
  VENV_FLAGS := --system-site-packages
  PACKAGE := .[robot]
  TESTED := .[robot,test]
else
  PACKAGE := .
  TESTED := .[test]
  ROS_WHEELS := -r requirements-ros-wheels.txt
  export AMENT_PREFIX_PATH := $(VENV)
endif

.PHONY: setup demo test lint benchmark gpu

setup: $(VENV)/.ready

# All that the demo needs. The test tools would replace a Jetson's torch in the venv.
$(VENV)/.installed: setup.py requirements-ros-wheels.txt
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	touch $(VENV)/COLCON_IGNORE
	$(BIN)/python -m pip install 'pip>=23'
	$(BIN)/python -m pip install -e '$(PACKAGE)' $(ROS_WHEELS)
	touch $@

$(VENV)/.ready: $(VENV)/.installed
	$(BIN)/python -m pip install -e '$(TESTED)' $(ROS_WHEELS)
	touch $@

demo: $(VENV)/.installed
	$(BIN)/python -m mirror_seg_ros.demo --out out/demo.png

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# ROS's own pytest plugins do not load in a current pytest.
test: lint
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest \
	  -p xdist -n 2 --dist loadgroup $(PYTEST_ARGS)

# Needs neither ROS nor a network: only this package's dependencies, pytest and hypothesis.
gpu:
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTHON) -m pytest test/test_gpu.py
	$(PYTHON) -m mirror_seg_core.cli bench --model all --device cuda --device torch-cuda

benchmark: setup
	$(BIN)/mirror-seg bench
	$(BIN)/python benchmarks/node_rate.py
