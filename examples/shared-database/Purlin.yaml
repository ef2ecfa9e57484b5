shared:
  stack: shared
  resources: [database, password]

defaults:
  aws:rds:Instance: {engine: postgres, instanceClass: db.t3.micro, allocatedStorage: 20}
  aws:sqs:Queue: {messageRetentionSeconds: 3600}

stacks:
  prod:
    defaults:
      aws:sqs:Queue: {messageRetentionSeconds: 1209600}
