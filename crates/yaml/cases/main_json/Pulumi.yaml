# The program may be in another file.
name: demo
runtime: yaml
x-stack-values: {size: 3}
