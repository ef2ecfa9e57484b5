name: customers
runtime: python
description: One stack for each customer, deployed by customers.py
