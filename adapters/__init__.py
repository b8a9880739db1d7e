"""One module per upstream repository. Installed as `siam_adapters`."""
