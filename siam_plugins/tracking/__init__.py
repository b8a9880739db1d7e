"""The algorithms. They work on any adapter and any engine, and name no upstream."""
