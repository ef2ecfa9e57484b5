name: accounts
runtime: python
