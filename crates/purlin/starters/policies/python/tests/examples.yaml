- name: SSH from the office
  type: aws:ec2/securityGroup:SecurityGroup
  inputs:
    ingress: [{protocol: tcp, fromPort: 22, toPort: 22, cidrBlocks: [10.0.0.0/8]}]
  passes: [no-open-ingress]

- name: SSH from anywhere
  type: aws:ec2/securityGroup:SecurityGroup
  inputs:
    ingress: [{protocol: tcp, fromPort: 22, toPort: 22, cidrBlocks: [0.0.0.0/0]}]
  violates: [no-open-ingress]

- name: MySQL 8
  type: aws:rds/instance:Instance
  inputs: {engine: mysql, engineVersion: "8.0"}
  passes: [mysql-5.7-or-later]

- name: MySQL 5.6
  type: aws:rds/instance:Instance
  inputs: {engine: mysql, engineVersion: 5.6.51}
  violates: [mysql-5.7-or-later]
