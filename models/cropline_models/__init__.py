"""Pictures, ONNX inference, fusion and training."""
