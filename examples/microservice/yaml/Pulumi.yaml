name: shop
runtime: yaml
description: Two services from a component that is written in Python

packages:
  microservice: ../component

resources:
  databasePassword:
    type: purlin:random:Password

  orders:
    type: microservice:Service
    properties:
      command: /usr/local/bin/orders
      port: 8001
      environment:
        DATABASE_PASSWORD: ${databasePassword.result}

  storefront:
    type: microservice:Service
    properties:
      command: /usr/local/bin/storefront
      port: 8000
      environment:
        ORDERS_URL: ${orders.url}
        ORDERS_TOKEN: ${orders.token}

outputs:
  url: ${storefront.url}
  ordersToken: ${orders.token}
