- name: a long password
  type: purlin:random:Password
  inputs: {length: 24}
  passes: [long-passwords]

- name: a short password
  type: purlin:random:Password
  inputs: {length: 8}
  violates: [long-passwords]

- name: six deletes in dev
  resources: &six
    - &delete {type: "purlin:fs:File", operation: delete}
    - *delete
    - *delete
    - *delete
    - *delete
    - *delete
  passes: [few-deletes]

- name: six deletes in prod
  stack: prod
  resources: *six
  violates: [few-deletes]
