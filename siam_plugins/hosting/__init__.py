"""Running somebody else's tracker unedited: the adapter contract and what adapters build on."""
