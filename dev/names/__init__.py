"""Generates the tables that tie Pulumi's names and shapes to those of Terraform providers.

Run `python3 -m dev.names` from the repository's root, after dev/provision.py.
"""
