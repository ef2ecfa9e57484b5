# The files in `sdks` pin packages.
name: demo
runtime: yaml
resources:
  pinned: {type: lab:Thing}
  made: {type: gears:index:Cog}
