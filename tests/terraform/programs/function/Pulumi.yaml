name: function
runtime: python
