"""The yardstick: parses each config and loads each graph, and checks nothing."""

import sys
from pathlib import Path

import onnx
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

for model in Path(sys.argv[1]).iterdir():
    text_format.Parse((model / "config.pbtxt").read_text(), ModelConfig())
    onnx.load(model / "1/model.onnx")
