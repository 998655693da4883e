"""The HTTP API. One process handles connections, and workers detect plates."""
