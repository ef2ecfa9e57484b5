# The program may be in another file.
name: demo
runtime: yaml
x-config: {size: 3}
