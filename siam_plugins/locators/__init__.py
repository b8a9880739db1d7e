"""Locators turn a frame and a pose into an observation. They hold all the code that needs PyTorch."""
