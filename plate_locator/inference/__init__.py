"""Runs ONNX networks and encodes their input. Depends on no particular model."""
