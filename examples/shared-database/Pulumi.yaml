name: shop
runtime: python
description: One database server for all stacks, and a queue and a setting for each
config:
  uploadsBucket:
    type: string
    description: The name of a bucket that exists already
