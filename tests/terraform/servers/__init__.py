"""Servers on loopback, each as a context manager."""
