# The program may be what a command prints.
name: demo
runtime: {name: yaml, options: {compiler: cat program}}
x-stack-values: {size: 3}
