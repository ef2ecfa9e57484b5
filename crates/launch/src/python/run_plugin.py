"""Runs a plugin as `python FOLDER` or `python -m MODULE` would."""

import sys

# `-c` puts the working folder there, which is the program's and not the plugin's.
sys.path[:] = filter(None, sys.path)

import runpy

import sdk_patches

sdk_patches.apply(sdk_patches.join_config, required=True)
sdk_patches.apply(sdk_patches.keep_secrets_in_methods, required=True)
del sys.argv[0]
if sys.argv[0] == "-m":
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
else:
    runpy.run_path(sys.argv[0], run_name="__main__")
