name: billing
runtime: nodejs
description: A service from a component that is written in Python, and a call of its method

packages:
  microservice: ../component
