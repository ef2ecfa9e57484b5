- name: SSH from the office
  type: aws:ec2:SecurityGroup
  inputs: {ingress: [{protocol: tcp, fromPort: 22, toPort: 22, cidrBlocks: [10.0.0.0/8]}]}
  passes: [no-open-ingress]

- name: SSH from anywhere
  type: aws:ec2:SecurityGroup
  inputs: {ingress: [{protocol: tcp, fromPort: 22, toPort: 22, cidrBlocks: [0.0.0.0/0]}]}
  violates: [no-open-ingress]

- name: SSH from a network that is yet to be made
  type: aws:ec2:SecurityGroup
  inputs: {ingress: [{protocol: tcp, fromPort: 22, toPort: 22, cidrBlocks: [{fn::unknown: true}]}]}
  undecided: [no-open-ingress]

- name: HTTPS from anywhere, where that is allowed
  type: aws:ec2:SecurityGroup
  inputs: {ingress: [{protocol: tcp, fromPort: 443, toPort: 443, cidrBlocks: [0.0.0.0/0]}]}
  config: {no-open-ingress: {publicPorts: [443]}}
  passes: [no-open-ingress]

- name: a rule of its own, over IPv6
  type: aws:ec2:SecurityGroupRule
  inputs: {type: ingress, protocol: tcp, fromPort: 22, toPort: 22, ipv6CidrBlocks: ["::/0"]}
  violates: [no-open-ingress]

- name: egress to anywhere
  type: aws:ec2:SecurityGroupRule
  inputs: {type: egress, protocol: "-1", fromPort: 0, toPort: 0, cidrBlocks: [0.0.0.0/0]}
  passes: [no-open-ingress]

- name: every protocol from anywhere
  type: aws:vpc:SecurityGroupIngressRule
  inputs: {ipProtocol: "-1", cidrIpv4: 0.0.0.0/0}
  violates: [no-open-ingress]

- name: every protocol from another group
  type: aws:vpc:SecurityGroupIngressRule
  inputs: {ipProtocol: "-1", referencedSecurityGroupId: sg-1}
  passes: [no-open-ingress]

- name: MySQL 5.7
  type: aws:rds:Instance
  inputs: {engine: mysql, engineVersion: 5.7.44}
  passes: [mysql-5.7-or-later]

- name: Aurora for MySQL 8
  type: aws:rds:Cluster
  inputs: {engine: aurora-mysql, engineVersion: 8.0.mysql_aurora.3.05.2}
  passes: [mysql-5.7-or-later]

- name: MySQL 5.6
  type: aws:rds:Instance
  inputs: {engine: mysql, engineVersion: "5.6"}
  violates: [mysql-5.7-or-later]

- name: a private bucket
  type: aws:s3:Bucket
  inputs: {}
  passes: [no-public-bucket]

- name: a public ACL
  type: aws:s3:BucketAcl
  inputs: {acl: public-read}
  violates: [no-public-bucket]

- name: a policy for everyone
  type: aws:s3:BucketPolicy
  inputs: {policy: '{"Statement": {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}}'}
  violates: [no-public-bucket]

- name: a policy for one service
  type: aws:s3:BucketPolicy
  inputs: {policy: {Statement: [{Effect: Allow, Principal: {Service: logging.s3.amazonaws.com}}]}}
  passes: [no-public-bucket]

- name: a whole block
  type: aws:s3:BucketPublicAccessBlock
  inputs: {blockPublicAcls: true, blockPublicPolicy: true, ignorePublicAcls: true, restrictPublicBuckets: true}
  passes: [public-access-blocked]

- name: half a block
  type: aws:s3:BucketPublicAccessBlock
  inputs: {blockPublicAcls: true, ignorePublicAcls: true}
  violates: [public-access-blocked]

- name: an encrypted database
  type: aws:rds:Instance
  inputs: {storageEncrypted: true}
  passes: [databases-encrypted]

- name: a database in clear
  type: aws:rds:Cluster
  inputs: {engine: aurora-postgresql}
  violates: [databases-encrypted]

- name: an encrypted cache
  type: aws:elasticache:ReplicationGroup
  inputs: {atRestEncryptionEnabled: true}
  passes: [databases-encrypted]

- name: an encrypted volume
  type: aws:ebs:Volume
  inputs: {encrypted: true}
  passes: [disks-encrypted]

- name: an instance with one disk in clear
  type: aws:ec2:Instance
  inputs: {rootBlockDevice: {encrypted: true}, ebsBlockDevices: [{deviceName: /dev/sdb}]}
  violates: [disks-encrypted]

- name: a queue as it comes
  type: aws:sqs:Queue
  inputs: {}
  passes: [messages-encrypted]

- name: a topic without a key
  type: aws:sns:Topic
  inputs: {}
  violates: [messages-encrypted]

- name: an encrypted stream
  type: aws:kinesis:Stream
  inputs: {encryptionType: KMS}
  passes: [messages-encrypted]

- name: a private database
  type: aws:rds:Instance
  inputs: {}
  passes: [no-public-database]

- name: a public database
  type: aws:rds:Instance
  inputs: {publiclyAccessible: true}
  violates: [no-public-database]

- name: backups for a month
  type: aws:rds:Instance
  inputs: {backupRetentionPeriod: 30}
  passes: [databases-backed-up]

- name: backups for a day
  type: aws:rds:Instance
  inputs: {backupRetentionPeriod: 1}
  violates: [databases-backed-up]

- name: a policy for one bucket
  type: aws:iam:RolePolicy
  inputs: {policy: {Statement: [{Effect: Allow, Action: "*", Resource: ["arn:aws:s3:::logs"]}]}}
  passes: [no-admin-policy]

- name: a policy for everything
  type: aws:iam:Policy
  inputs: {policy: '{"Statement": [{"Effect": "Allow", "Action": ["*"], "Resource": "*"}]}'}
  violates: [no-admin-policy]

- name: AWS's own policy for everything
  type: aws:iam:RolePolicyAttachment
  inputs: {policyArn: "arn:aws:iam::aws:policy/AdministratorAccess"}
  violates: [no-admin-policy]

- name: metadata with tokens
  type: aws:ec2:Instance
  inputs: {metadataOptions: {httpTokens: required}}
  passes: [instances-need-imdsv2]

- name: metadata without
  type: aws:ec2:LaunchTemplate
  inputs: {}
  violates: [instances-need-imdsv2]

- name: a redirect to HTTPS
  type: aws:lb:Listener
  inputs: {protocol: HTTP, defaultActions: [{type: redirect, redirect: {protocol: HTTPS}}]}
  passes: [listeners-use-tls]

- name: a site on HTTP
  type: aws:lb:Listener
  inputs: {protocol: HTTP, defaultActions: [{type: forward}]}
  violates: [listeners-use-tls]

- name: a key that rotates
  type: aws:kms:Key
  inputs: {enableKeyRotation: true}
  passes: [keys-rotate]

- name: a key that does not
  type: aws:kms:Key
  inputs: {}
  violates: [keys-rotate]

- name: logs for a year
  type: aws:cloudwatch:LogGroup
  inputs: {retentionInDays: 365}
  passes: [logs-expire]

- name: logs for ever
  type: aws:cloudwatch:LogGroup
  inputs: {}
  violates: [logs-expire]

- name: a table replaced in dev
  type: aws:dynamodb:Table
  inputs: {hashKey: id}
  operation: replace
  passes: [no-database-lost-in-prod]

- name: a table replaced in prod
  type: aws:dynamodb:Table
  inputs: {hashKey: id}
  operation: replace
  stack: prod
  violates: [no-database-lost-in-prod]

- name: a database deleted in a stack that is tagged as prod
  type: aws:rds:Instance
  inputs: {}
  operation: delete
  tags: {env: prod}
  violates: [no-database-lost-in-prod]

- name: five deletes
  stack: prod
  resources: [&delete {type: "aws:sqs:Queue", operation: delete}, *delete, *delete, *delete, *delete]
  passes: [few-deletes-in-prod]

- name: six deletes
  stack: prod
  resources: [*delete, *delete, *delete, *delete, *delete, *delete]
  violates: [few-deletes-in-prod]
