name: database
runtime: python
