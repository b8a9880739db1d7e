"""The tracking algorithm. It is written in NumPy and OpenCV, and imports no PyTorch."""
