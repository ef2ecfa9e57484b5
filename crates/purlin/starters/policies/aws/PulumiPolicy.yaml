name: my-policies
version: 0.1.0
description: A start for AWS. Change it, and keep tests/examples.yaml in step.
runtime: cel

rules:
  - name: no-open-ingress
    description: No ingress may be open to the internet, but on the ports in `publicPorts`.
    severity: critical
    configSchema:
      properties:
        publicPorts: {type: array, items: {type: integer}, default: []}
    cases:
      - type: [aws:ec2:SecurityGroup, aws:ec2:DefaultSecurityGroup]
        condition: >-
          inputs.?ingress.orValue([]).all(rule,
            (rule.?cidrBlocks.orValue([]) + rule.?ipv6CidrBlocks.orValue([])).all(block, !block.endsWith("/0"))
            || rule.protocol in ["tcp", "udp"] && rule.fromPort == rule.toPort && rule.toPort in config.publicPorts)
      - type: aws:ec2:SecurityGroupRule
        condition: >-
          inputs.type != "ingress"
          || (inputs.?cidrBlocks.orValue([]) + inputs.?ipv6CidrBlocks.orValue([])).all(block, !block.endsWith("/0"))
          || inputs.protocol in ["tcp", "udp"] && inputs.fromPort == inputs.toPort && inputs.toPort in config.publicPorts
      - type: aws:vpc:SecurityGroupIngressRule
        condition: >-
          [inputs.?cidrIpv4.orValue(""), inputs.?cidrIpv6.orValue("")].all(block, !block.endsWith("/0"))
          || inputs.ipProtocol in ["tcp", "udp"] && inputs.fromPort == inputs.toPort && inputs.toPort in config.publicPorts

  - name: mysql-5.7-or-later
    type: [aws:rds:Instance, aws:rds:Cluster]
    severity: high
    when: inputs.?engine.orValue("").lowerAscii() in ["mysql", "aurora", "aurora-mysql"] && has(inputs.engineVersion)
    condition: compareVersions(string(inputs.engineVersion), "5.7") >= 0
    message: MySQL must be 5.7 or later, and this is ${inputs.engineVersion}.

  - name: no-public-bucket
    description: No bucket may be public, by its ACL or by its policy.
    severity: critical
    cases:
      - type: [aws:s3:Bucket, aws:s3:BucketV2, aws:s3:BucketAcl, aws:s3:BucketAclV2]
        condition: >-
          !(inputs.?acl.orValue("") in ["public-read", "public-read-write", "authenticated-read"])
          && inputs.?grants.orValue([]).all(grant, !grant.?uri.orValue("").contains("/groups/global/"))
          && inputs.?accessControlPolicy.?grants.orValue([]).all(grant,
            !grant.?grantee.?uri.orValue("").contains("/groups/global/"))
          && [fromJson(inputs.?policy.orValue({})).?Statement.orValue([])].flatten().all(s,
            s.Effect != "Allow" || has(s.Condition)
            || !(s.?Principal.orValue("") in ["*", {"AWS": "*"}, {"AWS": ["*"]}]))
      - type: aws:s3:BucketPolicy
        condition: >-
          [fromJson(inputs.policy).Statement].flatten().all(s,
            s.Effect != "Allow" || has(s.Condition)
            || !(s.?Principal.orValue("") in ["*", {"AWS": "*"}, {"AWS": ["*"]}]))

  - name: public-access-blocked
    description: A block of public access must have all four of its settings on.
    type: [aws:s3:BucketPublicAccessBlock, aws:s3:AccountPublicAccessBlock]
    severity: high
    condition: >-
      ["blockPublicAcls", "blockPublicPolicy", "ignorePublicAcls", "restrictPublicBuckets"].all(key,
        inputs[?key].orValue(false))

  - name: databases-encrypted
    description: A database must be encrypted at rest. A replica or a member of a cluster follows its source.
    severity: high
    cases:
      - type: [aws:rds:Instance, aws:rds:Cluster, aws:docdb:Cluster, aws:neptune:Cluster]
        condition: inputs.?storageEncrypted.orValue(false) || has(inputs.replicateSourceDb)
      - type: aws:elasticache:ReplicationGroup
        condition: string(inputs.?atRestEncryptionEnabled.orValue(false)) == "true"

  - name: disks-encrypted
    description: A volume or file system must be encrypted at rest.
    severity: high
    cases:
      - type: [aws:ebs:Volume, aws:efs:FileSystem]
        condition: inputs.?encrypted.orValue(false)
      - type: aws:ec2:Instance
        condition: >-
          (inputs.?rootBlockDevice.?encrypted.orValue(false) || has(inputs.launchTemplate))
          && inputs.?ebsBlockDevices.orValue([]).all(device, device.?encrypted.orValue(false))

  - name: messages-encrypted
    description: A queue, topic or stream must be encrypted at rest.
    severity: medium
    cases:
      - type: aws:sqs:Queue
        condition: inputs.?sqsManagedSseEnabled.orValue(true) || has(inputs.kmsMasterKeyId)
      - type: aws:sns:Topic
        condition: has(inputs.kmsMasterKeyId)
      - type: aws:kinesis:Stream
        condition: inputs.?encryptionType.orValue("") == "KMS"

  - name: no-public-database
    description: No database may have a public address.
    type: [aws:rds:Instance, aws:rds:ClusterInstance, aws:redshift:Cluster]
    severity: critical
    condition: "!inputs.?publiclyAccessible.orValue(false)"

  - name: databases-backed-up
    type: [aws:rds:Instance, aws:rds:Cluster]
    severity: medium
    enforcementLevel: advisory
    configSchema:
      properties:
        days: {type: integer, minimum: 1, default: 7}
    when: "!has(inputs.replicateSourceDb)"
    condition: inputs.?backupRetentionPeriod.orValue(0) >= config.days
    message: Set backupRetentionPeriod to ${config.days} or more.

  - name: no-admin-policy
    description: No IAM policy may allow every action on every resource.
    severity: critical
    cases:
      - type: [aws:iam:Policy, aws:iam:RolePolicy, aws:iam:UserPolicy, aws:iam:GroupPolicy]
        condition: >-
          [fromJson(inputs.policy).Statement].flatten().all(s,
            s.Effect != "Allow" || !("*" in [s.?Action.orValue([])].flatten() && "*" in [s.?Resource.orValue([])].flatten()))
      - type: aws:iam:*PolicyAttachment
        condition: "!inputs.policyArn.endsWith(':aws:policy/AdministratorAccess')"

  - name: instances-need-imdsv2
    description: Set metadataOptions.httpTokens to `required`.
    type: [aws:ec2:Instance, aws:ec2:LaunchTemplate]
    severity: high
    condition: >-
      inputs.?metadataOptions.?httpTokens.orValue("") == "required"
      || inputs.?metadataOptions.?httpEndpoint.orValue("") == "disabled" || has(inputs.launchTemplate)

  - name: listeners-use-tls
    description: A listener on HTTP may only redirect to HTTPS.
    type: [aws:lb:Listener, aws:alb:Listener]
    severity: high
    when: inputs.?protocol.orValue("").upperAscii() == "HTTP"
    condition: inputs.defaultActions.all(action, action.?redirect.?protocol.orValue("") == "HTTPS")

  - name: keys-rotate
    description: A symmetric KMS key must have enableKeyRotation.
    type: aws:kms:Key
    severity: medium
    when: inputs.?customerMasterKeySpec.orValue("SYMMETRIC_DEFAULT") == "SYMMETRIC_DEFAULT"
    condition: inputs.?enableKeyRotation.orValue(false)

  - name: logs-expire
    description: A log group needs retentionInDays, or it grows for ever.
    type: aws:cloudwatch:LogGroup
    severity: low
    enforcementLevel: advisory
    condition: inputs.?retentionInDays.orValue(0) > 0

  - name: no-database-lost-in-prod
    type: [aws:rds:Instance, aws:rds:Cluster, aws:dynamodb:Table]
    severity: critical
    configSchema:
      properties:
        stacks: {type: array, items: {type: string}, default: [prod, production]}
    when: stack.name in config.stacks || stack.tags.?env.orValue("") in config.stacks
    condition: "!(operation.kind in ['replace', 'delete']) || operation.retained"
    message: To ${operation.kind} this database would lose its data.

  - name: few-deletes-in-prod
    severity: high
    configSchema:
      properties:
        stacks: {type: array, items: {type: string}, default: [prod, production]}
        most: {type: integer, minimum: 0, default: 5}
    when: stack.name in config.stacks || stack.tags.?env.orValue("") in config.stacks
    condition: operations.filter(o, o.kind == "delete" && o.resource.custom).size() <= config.most
    message: One update may delete ${config.most} resources at most.
