# The program may be what a command prints.
name: demo
runtime: {name: yaml, options: {compiler: cat program}}
x-config: {size: 3}
