"""Redacting video. Only `reader.py` and `writer.py` use PyAV, which is the extra `video`."""
