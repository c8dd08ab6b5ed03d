"""Run a checkpoint as fast as this machine allows."""

DEVICES = "auto, cuda[:N], cpu, openvino, openvino-float32, torch-cpu or torch-cuda[:N]"
